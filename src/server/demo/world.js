/** The state of the game. Each player moves its own comet and keeps its own score, and the others take its word. */

import { decodeState } from "./protocol.js";
import { ARENA, CATCH_DISTANCE, COMET_RADIUS, PINHOLE_COST, PINHOLE_RADIUS, STARS } from "./rules.js";
import { newestStar, pinholeAt, roundAt, starsAt } from "./rules.js";

/** @import { State } from "./protocol.js" */
/** @import { Point } from "./rules.js" */
/** @typedef {Point & { state: State, heardAt: number }} Other It is drawn at the point, which follows its state. */
/** @typedef {Point & { id: string, points: number, time: number }} Scoring */

/** In units and seconds. Thrust and drag meet at 500 units a second. */
const THRUST = 1500;
const DRAG = 3;
const MAX_SPEED = 900;
const BUMP_SPEED = 420;
const PULL = 1300;
const PULL_RANGE = 260;

/** In milliseconds: how far a comet is moved on from its last message, and how long it stays without one. */
const MAX_PREDICTION = 250;
const MAX_SILENCE = 2000;
/** Clocks agree far better than this. A message from the future would outrank all that follow it. */
const MAX_AHEAD = 1000;
export const SCORING_SHOWN = 800;

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
/** @param {number} value */
const inside = (value) => clamp(value, COMET_RADIUS, ARENA - COMET_RADIUS);
/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

export class World {
  /** @type {Map<string, Other>} */
  others = new Map();
  /** @type {Scoring[]} Recent gains and losses. A star counts once, which bounds them. */
  scorings = [];
  /** @type {Map<number, string>} Who has caught each recent star. */
  #catchers = new Map();

  /**
   * @param {string} id
   * @param {number} time
   */
  constructor(id, time) {
    this.id = id;
    /** @type {State} */
    this.own = { time, x: 0, y: 0, vx: 0, vy: 0, score: 0, taken: 0 };
    this.#respawn();
  }

  get stars() {
    return starsAt(this.own.time).filter(({ number }) => !this.#catchers.has(number));
  }

  /** The others whose messages are arriving. */
  get present() {
    return [...this.others].filter(([, { heardAt }]) => this.own.time - heardAt < MAX_SILENCE);
  }

  /** @param {string} id */
  scoreOf(id) {
    const state = id === this.id ? this.own : this.others.get(id)?.state;
    return state && roundAt(state.time).number === roundAt(this.own.time).number ? state.score : 0;
  }

  /**
   * Takes a message, which may be late or hold anything.
   * @param {string} id
   * @param {Uint8Array} data
   * @param {number} time
   */
  receive(id, data, time) {
    const state = decodeState(data);
    const known = this.others.get(id);
    if (!state || state.time > time + MAX_AHEAD || (known && state.time <= known.state.time)) return;
    state.vx = clamp(state.vx, -MAX_SPEED, MAX_SPEED);
    state.vy = clamp(state.vy, -MAX_SPEED, MAX_SPEED);
    this.others.set(id, { x: inside((known ?? state).x), y: inside((known ?? state).y), state, heardAt: time });
    for (const star of this.stars) {
      const age = newestStar(state.time) - star.number;
      if (age >= 0 && age < STARS && (state.taken >> age) & 1) this.#catch(star, id);
    }
  }

  /**
   * @param {number} time
   * @param {Point} steering No longer than 1.
   */
  advance(time, steering) {
    const { own } = this;
    // After a pause, as in a hidden tab, the comet goes on from where it was.
    const seconds = clamp(time - own.time, 0, 100) / 1000;
    if (roundAt(time).number !== roundAt(own.time).number) own.score = 0;
    own.time = time;

    this.others.forEach((other) => this.#follow(other, seconds));
    this.#accelerate(steering, THRUST * seconds);
    if (!roundAt(time).isOver) this.#meetPinhole(seconds);
    this.present.forEach(([, other]) => this.#bump(other));
    this.#move(seconds);

    for (const star of this.stars.filter((star) => distance(star, own) < CATCH_DISTANCE)) {
      this.#catch(star, this.id);
      own.score += star.worth;
    }
    own.taken = 0;
    for (const [number, id] of this.#catchers) {
      const age = newestStar(time) - number;
      if (age >= STARS) this.#catchers.delete(number);
      else if (id === this.id) own.taken |= 1 << age;
    }
    this.scorings = this.scorings.filter((scoring) => time - scoring.time < SCORING_SHOWN);
  }

  /** @type {(star: import("./rules.js").Star, id: string) => void} */
  #catch({ number, x, y, worth }, id) {
    this.#catchers.set(number, id);
    this.scorings.push({ x, y, id, points: worth, time: this.own.time });
  }

  /** @type {(other: Other, seconds: number) => void} */
  #follow(other, seconds) {
    const { time, x, y, vx, vy } = other.state;
    const ahead = clamp(this.own.time - time, 0, MAX_PREDICTION) / 1000;
    const share = 1 - Math.exp(-25 * seconds);
    other.x += (inside(x + vx * ahead) - other.x) * share;
    other.y += (inside(y + vy * ahead) - other.y) * share;
  }

  /** @type {(direction: Point, speed: number) => void} */
  #accelerate({ x, y }, speed) {
    this.own.vx = clamp(this.own.vx + x * speed, -MAX_SPEED, MAX_SPEED);
    this.own.vy = clamp(this.own.vy + y * speed, -MAX_SPEED, MAX_SPEED);
  }

  /** @param {Point} point */
  #directionTo(point) {
    const angle = Math.atan2(point.y - this.own.y, point.x - this.own.x);
    return { x: Math.cos(angle), y: Math.sin(angle) };
  }

  /** @param {number} seconds */
  #meetPinhole(seconds) {
    const { own } = this;
    const pinhole = pinholeAt(own.time);
    const gap = distance(pinhole, own);
    this.#accelerate(this.#directionTo(pinhole), PULL * Math.max(0, 1 - gap / PULL_RANGE) * seconds);
    if (gap > PINHOLE_RADIUS) return;
    const cost = Math.min(own.score, PINHOLE_COST);
    own.score -= cost;
    this.scorings.push({ ...pinhole, id: this.id, points: -cost, time: own.time });
    this.#respawn();
  }

  /**
   * The other player does the same at its end.
   * @param {Other} other
   */
  #bump(other) {
    if (distance(other, this.own) > 2 * COMET_RADIUS) return;
    const toward = this.#directionTo(other);
    /** @param {State} state */
    const along = ({ vx, vy }) => vx * toward.x + vy * toward.y;
    const wanted = Math.min(-BUMP_SPEED, 1.5 * along(other.state));
    this.#accelerate(toward, Math.min(0, wanted - along(this.own)));
  }

  /** @param {number} seconds */
  #move(seconds) {
    const { own } = this;
    const [x, y] = [own.x + own.vx * seconds, own.y + own.vy * seconds];
    [own.x, own.y] = [inside(x), inside(y)];
    own.vx *= Math.exp(-DRAG * seconds) * (own.x === x ? 1 : -0.7);
    own.vy *= Math.exp(-DRAG * seconds) * (own.y === y ? 1 : -0.7);
  }

  /** Somewhere on the side that is far from the pinhole. */
  #respawn() {
    const x = pinholeAt(this.own.time).x < ARENA / 2 ? ARENA - 130 : 130;
    Object.assign(this.own, { x: x + 80 * (Math.random() - 0.5), y: 200 + 600 * Math.random(), vx: 0, vy: 0 });
  }
}
