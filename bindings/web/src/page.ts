/** Keeps a member's seat while its page is hidden, and across a reload. */

import { toLists } from "./bytes.js";
import type { Purpose } from "./session.js";
import type { JoinOptions, MatchOptions } from "./types.js";

export type PageState = "visible" | "hidden" | "closing";

/** The server holds a seat for 5 s. After that a ticket does no harm, but need not be kept. Milliseconds. */
const TICKET_LIFE = 30_000;

/** Calls the listener whenever the state changes, and at once unless it is visible. Gives a function that ends that. */
export function watchPage(listener: (state: PageState) => void): () => void {
  if (typeof document !== "object") return () => undefined;
  const watching = new AbortController();
  const { signal } = watching;
  let isClosing = false;
  const tell = (closing = isClosing): void => {
    isClosing = closing;
    if (!signal.aborted) listener(isClosing ? "closing" : document.hidden ? "hidden" : "visible");
  };
  // A page that closes is also hidden, and never gets to a timer. If only that were heard, it would stay for 10 minutes.
  document.addEventListener("visibilitychange", () => setTimeout(tell.bind(null, undefined)), { signal });
  addEventListener("pagehide", tell.bind(null, true), { signal });
  addEventListener("pageshow", tell.bind(null, false), { signal });
  if (document.hidden) tell();
  return watching.abort.bind(watching);
}

/** A sandboxed frame may have no storage, and then a reload joins anew. */
function withStorage<T>(action: (storage: Storage) => T): T | undefined {
  try {
    return typeof document === "object" ? action(sessionStorage) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * The ticket that a page leaves for its reload. It is stored only from `pagehide` on, since a duplicated tab gets a copy
 * of the storage and would take the seat away.
 */
export class SavedTicket {
  readonly #server: string;
  readonly #game: string | undefined;
  readonly #keys: string[];

  /** `code` is the normal form of the one in the options. */
  constructor(server: string, purpose: Purpose, options: JoinOptions & MatchOptions) {
    const { game, room, code, limit, role, where, secret } = options;
    this.#server = server;
    this.#game = game;
    // A page that asks for another kind of room must not be put back in the last one.
    const kind = [purpose, limit, role, where, options.public === true, secret != null, toLists(options.properties)];
    this.#keys = [this.#key(code ?? room ?? kind)];
  }

  #key(room: unknown): string {
    return `pinhole-ticket ${JSON.stringify([this.#server, this.#game, room])}`;
  }

  /** A page that has created a room may come back by its code. */
  addCode(code: string): void {
    this.#keys.push(this.#key(code));
  }

  /** Lends the ticket to a join. It is left for the next one if this is aborted, or its page is reloaded meanwhile. */
  async lend<T>(signal: AbortSignal | undefined, join: (ticket: string | undefined) => Promise<T>): Promise<T> {
    const ticket = this.take();
    if (ticket === undefined) return join(undefined);
    const joining = new AbortController();
    const putBack = this.save.bind(this, ticket);
    addEventListener("pagehide", putBack, { signal: joining.signal });
    signal?.addEventListener("abort", putBack, { signal: joining.signal });
    return join(ticket).finally(joining.abort.bind(joining));
  }

  take(): string | undefined {
    return withStorage((storage) => {
      const saved = JSON.parse(storage.getItem(this.#keys[0] ?? "") ?? "null") as Saved | null;
      for (const key of saved?.keys ?? []) storage.removeItem(key);
      return saved && Date.now() < saved.at + TICKET_LIFE ? saved.ticket : undefined;
    });
  }

  save(ticket: string): void {
    const saved: Saved = { ticket, at: Date.now(), keys: this.#keys };
    withStorage((storage) => {
      for (const key of this.#keys) storage.setItem(key, JSON.stringify(saved));
    });
  }
}

interface Saved {
  ticket: string;
  at: number;
  keys: string[];
}
