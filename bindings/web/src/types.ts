/** The types of the package's API. */

import type { PinholeError } from "./error.js";

/** Names a member for as long as it is in the room: 16 hexadecimal digits, the same for everyone. */
export type MemberId = string;

/** Text is sent as UTF-8. */
export type Bytes = Uint8Array | ArrayBuffer | ArrayBufferView | string;

/** Values by key, in an object or a map. */
export type Keyed<T> = Readonly<Record<string, T>> | ReadonlyMap<string, T>;

/** How a server is reached and who asks. Lists and joins share these. */
export interface ServerOptions {
  /** Keeps to the rooms of this game, such as `"tanks/1.2"`. */
  game?: string;
  /** The server's password, which is never sent. With one, a server that does not know it is refused. An empty one is none. */
  password?: string;
  /** The JWT from your backend, for a server that demands one. */
  token?: string;
  /** If there are any, a server with another key is refused. `pinhole key` prints a server's. */
  serverKeys?: readonly string[];
  /** Where the WebSocket goes, if not to the server's own port: a `ws://` or `wss://` URL. */
  websocket?: string;
  /** With `false` there is no WebRTC at all, neither to the server nor to other browsers. */
  webrtc?: boolean;
  /** How many milliseconds to try. It is 8,000 unless set. It ends sooner if the only way is a WebSocket that is refused. */
  joinTimeout?: number;
  /** Gives up the attempt. It has no effect once that has succeeded. */
  signal?: AbortSignal;
}

/** With neither `room` nor `code`, a room is created, unless the server is given as an invitation. */
export interface JoinOptions extends ServerOptions {
  /** Joins the room of this name, and opens it if need be. */
  room?: string;
  /** Joins a created room. Case, spaces and dashes do not matter. It may be an invitation, which also names the server if that is `""`. */
  code?: string;
  /** The name that others see, unique in the room. Without one it is the token's, or a random one. */
  name?: string;
  /** Encrypts all messages from end to end. Every member must give the same text. */
  secret?: string;
  /** How many members a created room may have. A match takes only rooms of this size. */
  limit?: number;
  /** Puts a created room in lists and matches. */
  public?: boolean;
  /** What a new room starts with. A public room lists these. */
  properties?: Keyed<Bytes>;
  /** Joins a star, in which guests reach only the host. */
  role?: "host" | "guest";
  /** For a star's host: when it goes, a volunteer takes its place. */
  hostMigration?: boolean;
  /** Offers to become a star's host in place of another. */
  volunteer?: boolean;
  /** How many milliseconds the members of a new room may be silent, from 10,000 to 600,000. It is 40,000 unless set. */
  timeout?: number;
  /** Sends everything through the server, which tells nobody this player's address. */
  relayOnly?: boolean;
  /** Takes direct paths in a public room too. Any stranger who enters can then learn this player's address. */
  shareAddress?: boolean;
  /** Takes back the seat of this ticket. A page that is reloaded does that by itself. */
  ticket?: string;
}

export interface MatchOptions extends Omit<JoinOptions, "room" | "code" | "public"> {
  /** Conditions that the room must meet, such as `"map=dust"` or `"skill>=10"`. */
  where?: readonly string[];
}

export interface ListOptions extends ServerOptions {
  /** As for a match. */
  where?: readonly string[];
  /** The key to sort by, the lowest value first. Without one the fullest rooms come first. */
  sortBy?: string;
  descending?: boolean;
  /** Counted from 0. */
  page?: number;
  /** From 1 to 50, which it is unless set. */
  pageSize?: number;
}

export interface ListedRoom {
  code: string;
  members: number;
  limit: number;
  locked: boolean;
  star: boolean;
  needsSecret: boolean;
  /** Its listed properties, as text. Strangers have chosen them. */
  properties: Map<string, string>;
}

export interface RoomPage {
  rooms: ListedRoom[];
  /** How many rooms meet the conditions, on all pages together. */
  total: number;
}

/** What carries this member's link to the server. */
export type Transport = "webrtc" | "websocket";

/** Another member of the room. */
export interface Member {
  id: MemberId;
  name: string;
  /** How messages to it travel: straight to it, or to the relay by this member's transport. */
  path: "direct" | Transport;
  /** Why they are relayed, such as `"probing"` or `"browser_and_native"`. */
  reason: string | null;
  /** How messages from it arrive. */
  incoming: "direct" | "relay";
  /** Whether it plays in a browser. */
  browser: boolean;
  /** The round trip and its jitter, in milliseconds. */
  rtt: number;
  jitter: number;
  lossPercent: number;
  /** Whether it has stopped answering. It keeps its seat until it times out. */
  silent: boolean;
  /** Whether it has volunteered to host a star. */
  mayHost: boolean;
  /** Bytes of reliable messages that it has yet to acknowledge. */
  unacknowledged: number;
}

export interface RoomInfo {
  /** That of a created room is its code. */
  name: string;
  owner: MemberId | null;
  star: boolean;
  host: MemberId | null;
  limit: number;
  locked: boolean;
  public: boolean;
}

/** Changes to some properties, of which the server makes all or none. */
export interface PropertyChange {
  /** With `true` they are this member's own, and otherwise the room's. */
  own?: boolean;
  /** A key with `null` is removed. */
  set?: Keyed<Bytes | null>;
  /** Sets keys of a public room, and shows them in lists. */
  list?: Keyed<Bytes>;
  /** Lets every member change these keys of the room's, or with `false` only the owner again. */
  open?: Keyed<boolean>;
  /** Fails with the code `"property_conflict"` unless these keys have these values. `null` stands for no value. */
  expect?: Keyed<Bytes | null>;
}

/** What `Room.on` takes, and what each listener gets. */
export interface RoomEvents {
  /** `channel` is `null` for an unreliable message. */
  message: { from: MemberId; data: Uint8Array; channel: number | null; via: "direct" | "relay" };
  /** Another member is in the room, also one who was there first. */
  join: { id: MemberId; name: string };
  leave: { id: MemberId; name: string; reason: "left" | "timed_out" | "removed"; unacknowledged: number };
  /** A member has not answered for a few seconds, or is heard again. */
  silent: { id: MemberId; name: string };
  back: { id: MemberId; name: string };
  /** A member's page or game has been started again. Reliable messages that were under way are lost. */
  reset: { id: MemberId; unacknowledged: number };
  /** The path to a member has changed. `members()` describes it. */
  path: { id: MemberId; direct: boolean };
  /** The server has been lost, which gives `null`, or is reached by this transport. */
  server: { transport: Transport | null };
  /** The server is dropping some of what this member sends through it. */
  limited: { limit: string; message: string };
  /** The owner, host, limit or lock has changed. */
  room: RoomInfo;
  /** `member` is `null` for one of the room's, and `value` for one that has been removed. */
  property: { member: MemberId | null; key: string; value: Uint8Array | null };
  /** For `JoinOptions.ticket`. Keep it secret. */
  ticket: { ticket: string };
  /** The last event. `error` is `null` after a leave that has lost nothing. */
  close: { error: PinholeError | null };
}

/** This page's place in a room. */
export interface Room {
  readonly id: MemberId;
  /** This member's name, which in a public room may have been given a number. */
  readonly name: string;
  /** What friends join a created room by. */
  readonly code: string | null;
  /** The server, its key and this room as one string, which a friend gives to `join`. It holds no password. */
  readonly invitation: string;
  readonly info: RoomInfo;
  /** `null` while the server is lost. */
  readonly transport: Transport | null;

  /** Gives a function that takes the listener away. Add listeners straight after the join, and no event is missed. */
  on<Name extends keyof RoomEvents>(name: Name, listener: (event: RoomEvents[Name]) => void): () => void;
  /** The other members. */
  members(): Member[];

  /** Sends an unreliable message of up to 8,192 bytes to every other member. */
  broadcast(data: Bytes): void;
  send(to: MemberId | readonly MemberId[], data: Bytes): void;
  /**
   * Sends a message of up to 1 MiB, which arrives once and in order within its channel, from 0 to 255. If a recipient is
   * 2 MiB behind, nobody is sent anything, and it throws an error with the code `"backlog"`.
   */
  broadcastReliable(data: Bytes, channel?: number): void;
  sendReliable(to: MemberId | readonly MemberId[], data: Bytes, channel?: number): void;
  /** Waits until every reliable message has been acknowledged, or its recipient has gone. */
  flush(): Promise<void>;

  /** The room's properties, or those of this or another member. */
  properties(member?: MemberId): Map<string, Uint8Array>;
  changeProperties(change: PropertyChange): Promise<void>;
  /** The milliseconds since the room was opened, on which all members agree. */
  time(): number;

  /** Only the owner may call these four. */
  setLimit(limit: number): void;
  setLocked(locked: boolean): void;
  remove(member: MemberId): void;
  handOver(member: MemberId): void;

  /** How many datagrams and messages have been dropped, for each reason. */
  drops(): Record<string, number>;
  /** Reliable messages get 2 s to arrive. The event `close` tells whether they have. */
  leave(): Promise<void>;
}
