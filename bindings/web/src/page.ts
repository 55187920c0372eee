/** Keeps a member's seat while its page is hidden, and across a reload. */

import type { Purpose } from "./session.js";
import type { JoinOptions } from "./types.js";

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
  constructor(server: string, purpose: Purpose, { game, room, code }: JoinOptions) {
    this.#server = server;
    this.#game = game;
    this.#keys = [this.#key(code ?? room ?? `(${purpose})`)];
  }

  #key(room: string): string {
    return `pinhole-ticket ${JSON.stringify([this.#server, this.#game, room])}`;
  }

  /** A page that has created a room may come back by its code. */
  addCode(code: string): void {
    this.#keys.push(this.#key(code));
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
