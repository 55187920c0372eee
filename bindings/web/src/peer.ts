/** The data channel to one other browser. Whether messages take it is for the member to decide, as with any direct path. */

import type { Endpoint } from "./address.js";
import type { Datagram } from "./bytes.js";
import { now } from "./clock.js";
import { DataChannel } from "./data_channel.js";
import { type Description, MAX_CANDIDATES, isHiddenAddress } from "./description.js";
import { Timer } from "./timer.js";

/** All times are in milliseconds. A description is repeated this often until the channel opens, for `ATTEMPT` at most. */
const REPEAT = 300;

/** A channel that works brings a probe every second or two. One that is silent for this long is replaced. */
const ATTEMPT = 6000;

/** The wait doubles up to this, since each attempt costs a peer connection, and a page may have only some hundreds. */
const LONGEST_RETRY = 300_000;

/** An offerer that changes its attempt more often than this is not answered. */
const ANSWER_SPACING = 1000;

/** Nor is one that keeps changing it: it earns an answer this often, and may be so many ahead. */
const ANSWER_INTERVAL = 30_000;
const ANSWER_BURST = 10;

export interface PeerSurroundings {
  stunServers(): string[];
  mayProbe(candidate: Endpoint): boolean;
  negotiate(description: Description): void;
  opened(): void;
  received(datagram: Datagram): void;
}

interface Attempt {
  number: number;
  channel: DataChannel;
  /** `null` until the browser has made it. */
  own: Description | null;
  /** Settles once the other's description has been taken in. */
  accepted: Promise<void> | null;
  /** The other's candidates so far. */
  known: Set<string>;
  isOpen: boolean;
}

export class Peer {
  readonly #isOfferer: boolean;
  readonly #surroundings: PeerSurroundings;
  readonly #repeater = new Timer(() => {
    this.#tell();
  });
  #attempt: Attempt | null = null;
  #startedAt = -Infinity;
  #heardAt = -Infinity;
  #patience = ATTEMPT;
  /** When all answers so far will have been earned. */
  #earnedAt = -Infinity;

  constructor(isOfferer: boolean, surroundings: PeerSurroundings) {
    this.#isOfferer = isOfferer;
    this.#surroundings = surroundings;
  }

  /** The member probes every few seconds even while nothing works, which is what starts each attempt. */
  send(datagram: Datagram): void {
    if (this.#isOfferer && now() > Math.max(this.#startedAt, this.#heardAt) + this.#patience) {
      if (this.#startedAt > this.#heardAt) this.#patience = Math.min(2 * this.#patience, LONGEST_RETRY);
      const attempt = this.#start(crypto.getRandomValues(new Uint32Array(1))[0] ?? 0);
      if (attempt) void this.#describe(attempt, Promise.resolve());
    }
    this.#attempt?.channel.send(datagram);
  }

  /** Something has changed at one end, so the long wait after many failures no longer holds. */
  hurry(): void {
    this.#patience = ATTEMPT;
  }

  take(theirs: Description): void {
    const answersAt = Math.max(this.#startedAt + ANSWER_SPACING, this.#earnedAt - ANSWER_BURST * ANSWER_INTERVAL);
    if (!this.#isOfferer && theirs.attempt !== this.#attempt?.number && now() > answersAt) {
      this.#earnedAt = Math.max(this.#earnedAt, now()) + ANSWER_INTERVAL;
      const attempt = this.#start(theirs.attempt);
      if (attempt) void this.#describe(attempt, (attempt.accepted = attempt.channel.accept("offerer", theirs)));
    }
    const attempt = this.#attempt;
    if (attempt?.number !== theirs.attempt) return;
    const { channel, known } = attempt;
    attempt.accepted ??= channel.accept("answerer", theirs);
    const addCandidates = (): void => {
      for (const candidate of theirs.candidates) {
        const name = `${candidate.host} ${String(candidate.port)}`;
        if (known.has(name) || known.size === MAX_CANDIDATES) continue;
        known.add(name);
        if (isHiddenAddress(candidate.host)) channel.addCandidate(candidate, known.size);
        else if (this.#surroundings.mayProbe(candidate)) channel.addCandidate(candidate, MAX_CANDIDATES + known.size);
      }
    };
    attempt.accepted.then(addCandidates, channel.fail);
  }

  #start(number: number): Attempt | null {
    this.close();
    this.#startedAt = now();
    const events = {
      opened: (): void => {
        if (this.#attempt) this.#attempt.isOpen = true;
        this.#surroundings.opened();
      },
      received: (datagram: Datagram): void => {
        [this.#heardAt, this.#patience] = [now(), ATTEMPT];
        this.#surroundings.received(datagram);
      },
      closed: (): void => {
        this.#repeater.cancel();
      },
    };
    const channel = DataChannel.create(events, this.#surroundings.stunServers());
    this.#attempt = channel && { number, channel, own: null, accepted: null, known: new Set(), isOpen: false };
    return this.#attempt;
  }

  async #describe(attempt: Attempt, ready: Promise<void>): Promise<void> {
    const candidates: Endpoint[] = [];
    attempt.channel.onCandidate((candidate) => {
      // Those that a STUN server has seen come last, and matter most.
      if (candidates.push(candidate) > MAX_CANDIDATES) candidates.shift();
      this.#tell();
    });
    try {
      await ready;
      attempt.own = { ...(await attempt.channel.describe()), attempt: attempt.number, candidates };
      this.#tell();
    } catch {
      attempt.channel.fail();
    }
  }

  #tell(): void {
    const own = this.#attempt?.own;
    if (!own || this.#attempt?.isOpen || now() > this.#startedAt + ATTEMPT) return;
    this.#repeater.set(REPEAT);
    this.#surroundings.negotiate(own);
  }

  close(): void {
    this.#repeater.cancel();
    this.#attempt?.channel.close();
    this.#attempt = null;
  }
}
