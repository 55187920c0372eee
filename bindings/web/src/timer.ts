/** A timer that keeps firing about once a second in a hidden tab. */

import { now } from "./clock.js";

let relay: MessageChannel | undefined;
const relayed: (() => void)[] = [];

/** Chrome slows a chain of timers in a hidden tab to one a minute. A message in between breaks the chain. */
function outsideTheChain(action: () => void): void {
  if (typeof document !== "object" || !document.hidden) {
    action();
    return;
  }
  if (!relay) {
    relay = new MessageChannel();
    relay.port1.onmessage = () => relayed.shift()?.();
  }
  relayed.push(action);
  relay.port2.postMessage(null);
}

export class Timer {
  readonly #action: () => void;
  #handle: ReturnType<typeof setTimeout> | undefined;
  #dueAt = Infinity;

  constructor(action: () => void) {
    this.#action = action;
  }

  /** Has it fire within this many milliseconds. An earlier time stays, which saves setting it anew for each datagram. */
  set(wait: number): void {
    if (now() + wait >= this.#dueAt) return;
    this.cancel();
    this.#dueAt = now() + wait;
    const handle = setTimeout(() => {
      outsideTheChain(() => {
        if (this.#handle !== handle) return;
        this.#dueAt = Infinity;
        this.#action();
      });
    }, Math.ceil(wait));
    this.#handle = handle;
  }

  cancel(): void {
    clearTimeout(this.#handle);
    [this.#handle, this.#dueAt] = [undefined, Infinity];
  }
}
