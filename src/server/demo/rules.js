/** All that follows from the room's clock, and so is the same for every player. Times are in milliseconds. */

export const MAX_PLAYERS = 8;
export const ARENA = 1000;
export const COMET_RADIUS = 26;
export const CATCH_DISTANCE = 46;
export const PINHOLE_RADIUS = 38;
export const PINHOLE_COST = 3;

const ROUND = 60_000;
/** The rest of a round shows who has won. */
const PLAY = 54_000;

const STAR_INTERVAL = 600;
/** A star lasts until this many more have appeared, so a message has a bit for each. */
export const STARS = 16;

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {Point & { number: number, worth: number, bornAt: number, endsAt: number }} Star */

/** @param {number} time */
export function roundAt(time) {
  const elapsed = time % ROUND;
  const isOver = elapsed >= PLAY;
  return { number: Math.floor(time / ROUND), isOver, left: (isOver ? ROUND : PLAY) - elapsed };
}

/** @param {number} time */
export function newestStar(time) {
  return Math.floor(time / STAR_INTERVAL);
}

/**
 * @param {number} number
 * @returns {Star}
 */
function star(number) {
  let hash = Math.imul(number + 1, 0x9e3779b1);
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  const bornAt = number * STAR_INTERVAL;
  return {
    number,
    x: 100 + ((hash >>> 22) % 800),
    y: 100 + ((hash >>> 8) % 800),
    worth: number % 8 === 7 ? 3 : 1,
    bornAt,
    endsAt: bornAt + STARS * STAR_INTERVAL,
  };
}

/**
 * Whether or not anyone has caught them.
 * @param {number} time
 */
export function starsAt(time) {
  if (roundAt(time).isOver) return [];
  const stars = Array.from({ length: STARS }, (_, age) => star(newestStar(time) - age));
  return stars.filter(({ bornAt }) => bornAt >= time - (time % ROUND));
}

/**
 * @param {number} time
 * @returns {Point}
 */
export function pinholeAt(time) {
  return { x: 500 + 300 * Math.sin(time / 4100), y: 500 + 300 * Math.sin(time / 2900) };
}
