/** Figures, times and addresses as people read them. */

/** For a figure that is not known. */
export const UNKNOWN = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** @param {number} value */
export const count = (value) => whole.format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} share From 0 to 1. */
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;

/** @param {number} value */
export const perSecond = (value) => `${value < 100 ? short.format(Math.round(10 * value) / 10) : count(value)}/s`;

/** @param {number} value */
export const milliseconds = (value) => `${value.toFixed(value < 10 && !Number.isInteger(value) ? 1 : 0)} ms`;

/**
 * In powers of 1,000, as the settings are.
 * @param {number} value
 * @param {string} unit
 */
function scaled(value, unit) {
  const prefixes = ["", "k", "M", "G", "T", "P"];
  let power = 0;
  while (value >= 999.5 * 1000 ** power && power < prefixes.length - 1) power++;
  return `${short.format(value / 1000 ** power)} ${prefixes[power]}${unit}`;
}

/** @param {number} value */
export const bytes = (value) => scaled(value, "B");

/** @param {number} value */
export const bitsPerSecond = (value) => scaled(value, "bit/s");

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds >= 2 * 86400) return `${count(seconds / 86400)} days`;
  if (seconds >= 2 * 3600) return `${count(seconds / 3600)} hours`;
  return seconds >= 60 ? `${count(seconds / 60)} min` : `${count(seconds)} s`;
}

/**
 * With its date, unless that is today's.
 * @param {string | number} time
 */
export function moment(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date);
}

/**
 * A member who comes by WebSocket or WebRTC has port 0, which means nothing.
 * @param {string} text
 */
export const address = (text) => (text.endsWith(":0") ? host(text) : text);

/** @param {string} text An address with a port. */
export const host = (text) => text.replace(/:\d+$/, "").replace(/^\[|(%\d+)?\]$/g, "");

/**
 * The server's messages are written for a terminal.
 * @param {unknown} error
 */
export function sentence(error) {
  const text = error instanceof Error ? error.message : String(error);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}
