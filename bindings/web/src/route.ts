/** One way to one server: a connection that is opened when it is needed, and replaced when it falls silent. */

import type { Datagram } from "./bytes.js";
import { now } from "./clock.js";

/** A WebSocket or a data channel. */
export interface Connection {
  /** Gives false if the datagram was dropped. */
  send(datagram: Datagram): boolean;
  close(): void;
}

export interface ConnectionEvents {
  opened(): void;
  received(datagram: Datagram): void;
  /** Nothing is called after this, or after `close`. */
  closed(): void;
}

/** It gives `null` while it does not know where to connect. */
export type Connect = (events: ConnectionEvents) => Connection | null;

/** A connection drops what it is given while this many bytes wait in it, since a late datagram is worth nothing. */
export const MAX_BUFFERED = 128 << 10;

/** All times are in milliseconds. A member that sends is answered within a second and a round trip. */
const SILENCE = 1800;

/** A hidden page's slow timers, or a long round trip, take longer. So after a false alarm it waits this long. */
const LONG_SILENCE = 3600;

/** Datagrams further apart than this belong to different bursts. A receipt needs no answer, but no three bursts go without. */
const BURST_GAP = 1300;
const UNANSWERED_BURSTS = 3;

const CONNECT_TIMEOUT = 8000;

/** The server closes a connection that has had no link for as long. */
const IDLE = 10_000;

/** The wait between attempts doubles. It stays short while no other route works. */
const FIRST_RETRY = 200;
const LONGEST_URGENT_RETRY = 1000;
const LONGEST_RETRY = 120_000;

export class Route {
  /** Attempts since anything last arrived. */
  attempts = 0;
  heardAt = -Infinity;

  readonly #connect: Connect;
  readonly #receive: (datagram: Datagram) => void;
  readonly #dropped: () => void;
  #current: Connection | null = null;
  /** The one that is opening. The current one stays in use meanwhile, in case it was only slow. */
  #next: Connection | null = null;
  #attemptedAt = -Infinity;
  /** The latest datagram, since a handshake or a ping only ever repeats one. */
  #waiting: Datagram | null = null;
  #sentAt = now();
  #burstAt = now();
  #bursts = 0;
  #silence = SILENCE;

  constructor(connect: Connect, receive: (datagram: Datagram) => void, dropped: () => void) {
    this.#connect = connect;
    this.#receive = receive;
    this.#dropped = dropped;
  }

  get isIdle(): boolean {
    return now() > Math.max(this.#sentAt, this.heardAt) + IDLE;
  }

  get isClosed(): boolean {
    return !this.#current && !this.#next;
  }

  send(datagram: Datagram, isUrgent: boolean): void {
    const time = now();
    if (this.#bursts === 0 || time > this.#sentAt + BURST_GAP) {
      this.#burstAt = time;
      this.#bursts++;
    }
    this.#sentAt = time;
    if (!this.#current || time > this.#burstAt + this.#silence || this.#bursts >= UNANSWERED_BURSTS) {
      this.#waiting = datagram;
      this.open(isUrgent);
    }
    if (this.#current?.send(datagram) === false) this.#dropped();
  }

  /** Starts a new connection, unless it is too soon for that. */
  open(isUrgent: boolean): void {
    const pause = Math.min(FIRST_RETRY * 2 ** (this.attempts - 1), isUrgent ? LONGEST_URGENT_RETRY : LONGEST_RETRY);
    if (now() < this.#attemptedAt + Math.max(pause, this.#next ? CONNECT_TIMEOUT : 0)) return;
    this.#next?.close();
    const connection: Connection | null = this.#connect({
      opened: () => {
        this.#current?.close();
        [this.#current, this.#next, this.#bursts, this.#silence] = [connection, null, 0, SILENCE];
        if (this.#waiting) connection?.send(this.#waiting);
        this.#waiting = null;
      },
      received: (datagram) => {
        [this.heardAt, this.#bursts, this.attempts] = [now(), 0, 0];
        if (this.#next) this.#silence = LONG_SILENCE;
        // Whichever of the two works, the server need not hold the other.
        this.#next?.close();
        this.#next = null;
        this.#receive(datagram);
      },
      closed: () => {
        if (this.#current === connection) this.#current = null;
        if (this.#next === connection) this.#next = null;
      },
    });
    this.#next = connection;
    if (connection) [this.#attemptedAt, this.attempts] = [now(), this.attempts + 1];
  }

  close(): void {
    this.#current?.close();
    this.#next?.close();
    this.#current = this.#next = null;
  }
}
