/** The `Room` that a game holds. `types.ts` describes it. */

import { entriesOf, toBytes, toLists } from "./bytes.js";
import type { CoreEvent, Pairs } from "./core.js";
import { PinholeError } from "./error.js";
import { type SavedTicket, watchPage } from "./page.js";
import type { Session } from "./session.js";
import type { Bytes, Member, MemberId, PropertyChange, Room, RoomEvents, RoomInfo, Transport } from "./types.js";

type Listener = (event: never) => void;

export class JoinedRoom implements Room {
  readonly id: MemberId;
  readonly name: string;
  readonly code: string | null;
  /** The member begins by taking its link for a data channel, and says at once if it is not. */
  transport: Transport | null = "webrtc";

  readonly #session: Session;
  readonly #listeners = new Map<keyof RoomEvents, Set<Listener>>();
  /** The events from before the game could listen; `null` from then on. */
  #held: [keyof RoomEvents, unknown][] | null = [];
  readonly #changes = new Map<number, (error: PinholeError | null) => void>();
  #flushes: (() => void)[] = [];
  readonly #closed: Promise<void>;
  #markClosed: () => void = () => undefined;
  #isClosed = false;
  #ticket: string | null = null;
  #lastTransport: Transport = "webrtc";
  readonly #stopWatching: () => void;

  constructor(session: Session, joined: Pick<Room, "id" | "name" | "code">, saved: SavedTicket) {
    ({ id: this.id, name: this.name, code: this.code } = joined);
    this.#session = session;
    this.#closed = new Promise((resolve) => (this.#markClosed = resolve));
    session.onEvent = this.#take.bind(this);
    session.onActivity = this.#checkFlushes.bind(this);
    if (this.code !== null) saved.addCode(this.code);
    let isSaved = false;
    this.#stopWatching = watchPage((state) => {
      session.call({ do: state });
      if (state === "closing" && this.#ticket !== null) saved.save(this.#ticket);
      else if (isSaved) saved.take();
      isSaved = state === "closing";
    });
    setTimeout(() => {
      const held = this.#held ?? [];
      this.#held = null;
      for (const [name, event] of held) this.#emit(name, event as never);
    });
  }

  #take(event: CoreEvent): void {
    switch (event.kind) {
      case "joined":
      case "rooms":
        return;
      case "changed":
        this.#changes.get(event.fields.change)?.(event.fields.error && new PinholeError(event.fields.error));
        this.#changes.delete(event.fields.change);
        return;
      case "message":
        this.#emit("message", { ...event.fields, data: event.data });
        return;
      case "property":
        this.#emit("property", { ...event.fields, value: event.fields.value && new Uint8Array(event.fields.value) });
        return;
      case "close":
        this.#close(event.fields.error && new PinholeError(event.fields.error));
        return;
      case "ticket":
        this.#ticket = event.fields.ticket;
        break;
      case "server":
        this.transport = event.fields.transport;
        this.#lastTransport = this.transport ?? this.#lastTransport;
        break;
      default:
    }
    this.#emit(event.kind, event.fields);
  }

  #close(error: PinholeError | null): void {
    [this.#isClosed, this.transport] = [true, null];
    this.#stopWatching();
    this.#emit("close", { error });
    this.#markClosed();
  }

  #emit<Name extends keyof RoomEvents>(name: Name, event: RoomEvents[Name]): void {
    this.#held?.push([name, event]);
    for (const listener of this.#held ? [] : [...(this.#listeners.get(name) ?? [])]) {
      try {
        listener(event as never);
      } catch (error) {
        // It is reported as uncaught, and costs the other listeners no event.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }

  on<Name extends keyof RoomEvents>(name: Name, listener: (event: RoomEvents[Name]) => void): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  get invitation(): string {
    return this.#session.invitation();
  }

  get info(): RoomInfo {
    return this.#session.call({ do: "room" }) as RoomInfo;
  }

  members(): Member[] {
    const members = this.#isClosed ? [] : (this.#session.call({ do: "members" }) as Member[]);
    return members.map((member) => ({ ...member, path: member.path === "direct" ? "direct" : this.#lastTransport }));
  }

  broadcast(data: Bytes): void {
    this.#session.call({ do: "send" }, toBytes(data));
  }

  send(to: MemberId | readonly MemberId[], data: Bytes): void {
    this.#session.call({ do: "send", to: [to].flat() }, toBytes(data));
  }

  broadcastReliable(data: Bytes, channel = 0): void {
    this.#session.call({ do: "send", channel }, toBytes(data));
  }

  sendReliable(to: MemberId | readonly MemberId[], data: Bytes, channel = 0): void {
    this.#session.call({ do: "send", to: [to].flat(), channel }, toBytes(data));
  }

  flush(): Promise<void> {
    return new Promise((resolve) => {
      this.#flushes.push(resolve);
      this.#checkFlushes();
    });
  }

  #checkFlushes(): void {
    if (this.#flushes.length > 0 && this.members().every((member) => member.unacknowledged === 0)) {
      for (const resolve of this.#flushes.splice(0)) resolve();
    }
  }

  properties(member?: MemberId): Map<string, Uint8Array> {
    const pairs = this.#session.call({ do: "properties", id: member }) as Pairs;
    return new Map(pairs.map(([key, value]) => [key, new Uint8Array(value)]));
  }

  changeProperties({ own, set, list, open, expect }: PropertyChange): Promise<void> {
    return new Promise((resolve, reject) => {
      const values = { set: toLists(set), list: toLists(list), expect: toLists(expect) };
      const request = { do: "change", own, open: open && Object.fromEntries(entriesOf(open)), ...values };
      this.#changes.set(this.#session.call(request) as number, (error) => {
        if (error) reject(error);
        else resolve();
      });
    });
  }

  time(): number {
    return this.#session.call({ do: "time" }) as number;
  }

  setLimit(limit: number): void {
    this.#session.call({ do: "set_limit", limit });
  }

  setLocked(locked: boolean): void {
    this.#session.call({ do: "set_locked", locked });
  }

  remove(member: MemberId): void {
    this.#session.call({ do: "remove", id: member });
  }

  handOver(member: MemberId): void {
    this.#session.call({ do: "hand_over", id: member });
  }

  drops(): Record<string, number> {
    return this.#session.drops();
  }

  leave(): Promise<void> {
    if (!this.#isClosed) this.#session.call({ do: "leave" });
    return this.#closed;
  }
}
