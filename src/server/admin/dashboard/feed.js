/** A part of the page that asks the server again and again, with one regular request under way at a time. */

/** @template Answer */
export class Feed {
  /** Counts the requests, so that a slow answer cannot replace that to a later question. */
  #latest = 0;
  #dueAt = 0;
  #source;

  /**
   * @param {object} source
   * @param {() => Promise<Answer>} source.load
   * @param {(answer: Answer) => void} source.show
   * @param {(error: unknown) => void} source.fail
   * @param {(answer: Answer) => number} [source.restMs] How long an answer is good for. By default, until the next tick.
   */
  constructor(source) {
    this.#source = source;
  }

  /** Asks unless a request is under way, or the last answer is still good. */
  tick() {
    if (performance.now() >= this.#dueAt) void this.refresh();
  }

  /** Asks at once, since the question has changed or an action has outdated the answer. */
  async refresh() {
    const { load, show, fail, restMs } = this.#source;
    const number = ++this.#latest;
    this.#dueAt = Infinity;
    const [outcome] = await Promise.allSettled([load()]);
    if (number !== this.#latest) return;
    if (outcome.status === "fulfilled") {
      this.#dueAt = performance.now() + (restMs?.(outcome.value) ?? 0);
      show(outcome.value);
    } else {
      this.#dueAt = 0;
      fail(outcome.reason);
    }
  }
}
