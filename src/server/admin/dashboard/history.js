/** The samples behind the charts. Only the page keeps them, so a server that nobody watches spends nothing on them. */

/** @import { Overview } from "./answers.js" */

const KEPT_MS = 15 * 60_000;

/**
 * @typedef {object} Sample
 * @property {number} time By the browser's clock, in milliseconds.
 * @property {Overview} now
 * @property {Overview} [before] The sample before, unless the server was away or has restarted since.
 */

export class Samples {
  /** @type {Sample[]} */
  all = [];
  /** @type {Overview | undefined} */
  #last;

  /** @param {Overview} now */
  add(now) {
    const [time, last] = [Date.now(), this.#last];
    const before = last && last.uptime_seconds < now.uptime_seconds ? last : undefined;
    this.all = [...this.all.filter((sample) => sample.time > time - KEPT_MS), { time, now, before }];
    this.#last = now;
  }

  /** Leaves a gap in the charts before the next sample. */
  interrupt() {
    this.#last = undefined;
  }
}

/**
 * How much a counter has risen each second, or NaN at the first sample after a gap.
 * @param {Sample} sample
 * @param {(overview: Overview) => number | undefined} counter
 */
export function rate({ now, before }, counter) {
  if (!before) return NaN;
  return Math.max(0, (counter(now) ?? 0) - (counter(before) ?? 0)) / (now.uptime_seconds - before.uptime_seconds);
}
