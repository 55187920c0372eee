/**
 * What the players of Comets tell each other. `examples/comet_bot.rs` speaks it too.
 *
 * There is one message, which each player broadcasts unreliably 30 times a second. It holds all of that player's
 * state, so a lost one needs no repeat, and a latecomer knows everything after the first. Numbers are big-endian.
 *
 *     u32  time    the room's clock, in milliseconds
 *     u16  x, y    from 0 to 1000, from the top left
 *     i16  vx, vy  in units a second
 *     u16  score   in the round that `time` falls in
 *     u16  taken   bit k is set if this player has caught the star `floor(time / 600) - k`
 *
 * Rounds and stars follow from the room's clock, as `rules.js` says, so no player is in charge.
 *
 * Each player also keeps its own property `paths`. That is words parted by spaces: first its transport to the server,
 * which is `udp`, `webrtc` or `websocket`, and then the id of each member to whom it sends directly.
 */

export const GAME = "pinhole-comets/1";
export const SEND_INTERVAL = 1000 / 30;
export const PATHS_KEY = "paths";

const LENGTH = 16;
const TRANSPORTS = ["udp", "webrtc", "websocket"];

/** @typedef {{ time: number, x: number, y: number, vx: number, vy: number, score: number, taken: number }} State */
/** @typedef {{ transport: string | null, direct: string[] }} Paths */

/** @param {State} state */
export function encodeState({ time, x, y, vx, vy, score, taken }) {
  const view = new DataView(new ArrayBuffer(LENGTH));
  view.setUint32(0, time);
  [x, y, vx, vy, score, taken].forEach((value, index) => view.setUint16(4 + 2 * index, Math.round(value)));
  return view;
}

/**
 * @param {Uint8Array} data
 * @returns {State | null}
 */
export function decodeState(data) {
  if (data.length !== LENGTH) return null;
  const view = new DataView(data.buffer, data.byteOffset, LENGTH);
  return {
    time: view.getUint32(0),
    x: view.getUint16(4),
    y: view.getUint16(6),
    vx: view.getInt16(8),
    vy: view.getInt16(10),
    score: view.getUint16(12),
    taken: view.getUint16(14),
  };
}

/** @param {Paths} paths */
export function encodePaths({ transport, direct }) {
  return [transport, ...direct].join(" ");
}

/**
 * @param {Uint8Array | undefined} value
 * @returns {Paths}
 */
export function decodePaths(value) {
  const [first, ...direct] = new TextDecoder().decode(value).split(" ");
  return { transport: TRANSPORTS.find((known) => known === first) ?? null, direct };
}
