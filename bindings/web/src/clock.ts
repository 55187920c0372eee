/** The clock of all timers. */

/** The wall clock must jump by this many milliseconds more than the steady one for that to count as sleep. */
const SLEEP = 2000;

let slept = 0;
let lastOffset = Date.now() - performance.now();

/** Milliseconds on a clock that never runs backwards, and goes on while the device sleeps. */
export function now(): number {
  const steady = performance.now();
  const offset = Date.now() - steady;
  if (offset > lastOffset + SLEEP) slept += offset - lastOffset;
  lastOffset = offset;
  return steady + slept;
}
