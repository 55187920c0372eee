/** pinhole's client for browsers. */

import { decoder } from "./bytes.js";
import { Core, type CoreEvent } from "./core.js";
import { PinholeError, mistake } from "./error.js";
import { SavedTicket } from "./page.js";
import { JoinedRoom } from "./room.js";
import { type Purpose, Session } from "./session.js";
import type { JoinOptions, ListOptions, MatchOptions, Room, RoomPage } from "./types.js";

export { PinholeError } from "./error.js";
export type * from "./types.js";

/** Starts the session, and settles with the first result that `take` makes of an event. */
function run<T>(session: Session, signal: AbortSignal | undefined, take: (event: CoreEvent) => T | null): Promise<T> {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      session.onEvent = () => undefined;
      session.call({ do: "leave" });
      reject(signal?.reason as Error);
    };
    session.start();
    signal?.addEventListener("abort", abort);
    session.onEvent = (event) => {
      const result = take(event);
      if (result === null && event.kind !== "close") return;
      signal?.removeEventListener("abort", abort);
      const error = event.kind === "close" ? event.fields.error : null;
      if (result !== null) resolve(result);
      else reject(error ? new PinholeError(error) : mistake("not_in_room", "the attempt has been given up"));
    };
  });
}

/** The core checks the rest. These it never sees as they were given. */
function checkOptions(options: unknown): void {
  if (typeof options !== "object" || !options) throw mistake("options", "the second argument is an object of options");
  const { webrtc, relayOnly, secret, websocket } = options as Record<string, unknown>;
  if ([webrtc, relayOnly].some((flag) => flag != null && typeof flag !== "boolean"))
    throw mistake("options", "a flag must be true or false");
  if ([secret, websocket].some((text) => text != null && typeof text !== "string"))
    throw mistake("options", "`secret` and `websocket` must be strings");
}

async function enter(server: string, purpose: Purpose, options: JoinOptions): Promise<Room> {
  checkOptions(options);
  const code = typeof options.code === "string" ? await normalizeCode(options.code) : null;
  const saved = new SavedTicket(server, purpose, code === null ? options : { ...options, code });
  const enterWith = async (ticket: string | undefined): Promise<Room> => {
    const session = await Session.prepare(server, purpose, { ...options, ticket });
    return run(session, options.signal, (event) =>
      event.kind === "joined" ? new JoinedRoom(session, event.fields, saved) : null,
    );
  };
  return options.ticket == null ? saved.lend(options.signal, enterWith) : enterWith(options.ticket);
}

/**
 * Joins a room by its `code` or its name, or creates one. `server` is `host`, `host:port`, a `wss://` URL, the
 * `webrtc://` string that the server prints, or an invitation. It rejects with a `PinholeError`.
 */
export function join(server: string, options: JoinOptions = {}): Promise<Room> {
  return enter(server, "join", options);
}

/** Takes a seat in the fullest public room that fits, or else creates one and owns it. */
export function match(server: string, options: MatchOptions = {}): Promise<Room> {
  return enter(server, "match", options);
}

/** Gives a page of the public rooms, and joins none. */
export async function list(server: string, options: ListOptions = {}): Promise<RoomPage> {
  checkOptions(options);
  return run(await Session.prepare(server, "list", options), options.signal, (event) => {
    if (event.kind !== "rooms") return null;
    const rooms = event.fields.rooms.map((room) => ({
      ...room,
      properties: new Map(room.properties.map(([key, value]) => [key, decoder.decode(new Uint8Array(value))])),
    }));
    return { rooms, total: event.fields.total };
  });
}

/** Turns a typed code such as `k7q m2x pd9` into `K7Q-M2X-PD9`, and gives `null` for a text that is no code. */
export async function normalizeCode(text: string): Promise<string | null> {
  return (await Core.create()).call({ do: "normalize_code", text }).reply.value as string | null;
}
