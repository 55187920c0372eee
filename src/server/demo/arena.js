/** Draws the world on the canvas, in the arena's own units. */

import { element } from "./dom.js";
import { ARENA, COMET_RADIUS, PINHOLE_RADIUS, pinholeAt, roundAt } from "./rules.js";
import { SCORING_SHOWN } from "./world.js";

/** @import { Player } from "./players.js" */
/** @import { Point, Star } from "./rules.js" */
/** @import { Scoring, World } from "./world.js" */

const TURN = 2 * Math.PI;
/** In milliseconds. */
const TAIL = 380;

const canvas = /** @type {HTMLCanvasElement} */ (element("arena"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const dust = Array.from({ length: 60 }, () => ({ x: ARENA * Math.random(), y: ARENA * Math.random() }));
/** @type {Map<string, (Point & { time: number })[]>} Where each comet has lately been, the newest first. */
let tails = new Map();

/** @type {(centre: Point, radius: number, colour: string, alpha?: number) => void} */
function disc({ x, y }, radius, colour, alpha = 1) {
  pen.globalAlpha = alpha;
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
  pen.fill();
}

/** @type {(centre: Point, radius: number, colour: string, alpha: number) => void} */
function glow({ x, y }, radius, colour, alpha) {
  const gradient = pen.createRadialGradient(x, y, 0, x, y, radius);
  gradient.addColorStop(0, colour);
  gradient.addColorStop(1, `${colour}00`);
  pen.globalAlpha = alpha;
  pen.fillStyle = gradient;
  pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
}

/** @type {(text: string, at: Point, pixels: number, colour: string, alpha?: number) => void} */
function write(text, { x, y }, pixels, colour, alpha = 1) {
  const size = (pixels * ARENA) / canvas.clientWidth;
  pen.font = `600 ${size}px system-ui, sans-serif`;
  pen.globalAlpha = alpha;
  pen.fillStyle = colour;
  const half = pen.measureText(text).width / 2 + 8;
  pen.fillText(text, Math.min(Math.max(x, half), ARENA - half), Math.max(y, size));
}

/** @param {number} time */
function drawPinhole(time) {
  const centre = pinholeAt(time);
  glow(centre, 190, "#8a4dff", 0.55);
  pen.strokeStyle = "#d9c2ff";
  pen.lineWidth = 3;
  for (let ring = 0; ring < 9; ring++) {
    const fallen = (time / 2400 + ring / 9) % 1;
    const angle = ring * 2.4 + fallen * fallen * 7;
    pen.globalAlpha = fallen;
    pen.beginPath();
    pen.arc(centre.x, centre.y, PINHOLE_RADIUS + 100 * (1 - fallen), angle, angle + 1.3);
    pen.stroke();
  }
  disc(centre, PINHOLE_RADIUS + 3, "#efe4ff");
  disc(centre, PINHOLE_RADIUS, "#000000");
}

/** @type {(star: Star, time: number) => void} */
function drawStar(star, time) {
  const grown = Math.min(1, (time - star.bornAt) / 250, (star.endsAt - time) / 900);
  const [radius, colour] = star.worth > 1 ? [32 * grown, "#ffc933"] : [19 * grown, "#fff3c4"];
  glow(star, 2.4 * radius, colour, 0.4);
  pen.globalAlpha = 1;
  pen.fillStyle = colour;
  pen.beginPath();
  for (let corner = 0; corner < 10; corner++) {
    const [angle, reach] = [star.number + time / 1500 + (corner * TURN) / 10, corner % 2 ? radius * 0.45 : radius];
    pen.lineTo(star.x + reach * Math.cos(angle), star.y + reach * Math.sin(angle));
  }
  pen.fill();
}

/** @type {(player: Player, at: Point, time: number) => void} */
function drawComet({ id, colour, label, member }, { x, y }, time) {
  const tail = [{ x, y, time }, ...(tails.get(id) ?? []).filter((point) => time - point.time < TAIL)];
  tails.set(id, tail);
  pen.strokeStyle = colour;
  tail.reduce((newer, older) => {
    const left = 1 - (time - older.time) / TAIL;
    pen.globalAlpha = 0.3 * left;
    pen.lineWidth = 2 * COMET_RADIUS * left;
    pen.beginPath();
    pen.moveTo(newer.x, newer.y);
    // A longer step is a return from the pinhole.
    if (Math.hypot(newer.x - older.x, newer.y - older.y) < 120) pen.lineTo(older.x, older.y);
    pen.stroke();
    return older;
  });
  glow({ x, y }, 2.6 * COMET_RADIUS, colour, 0.6);
  if (!member) disc({ x, y }, COMET_RADIUS + 5, "#ffffff");
  disc({ x, y }, COMET_RADIUS, colour);
  disc({ x: x - 7, y: y - 7 }, 9, "#ffffff", 0.7);
  write(
    member ? label : "You",
    { x, y: y < 90 ? y + COMET_RADIUS + 42 : y - COMET_RADIUS - 16 },
    13,
    member ? colour : "#ffffff",
  );
}

/** @type {(scoring: Scoring, colour: string, time: number) => void} */
function drawScoring({ x, y, points, time: start }, colour, time) {
  const done = Math.min(Math.max((time - start) / SCORING_SHOWN, 0), 1);
  for (let spark = 0; spark < 10; spark++) {
    const [angle, reach] = [start + (spark * TURN) / 10, 90 * Math.sqrt(done)];
    disc({ x: x + reach * Math.cos(angle), y: y + reach * Math.sin(angle) }, 7 * (1 - done), colour);
  }
  if (points) write(points > 0 ? `+${points}` : `${points}`, { x, y: y - 70 * done }, 20, colour, 1 - done * done);
}

/** @type {(world: World, players: Player[]) => void} */
export function drawArena(world, players) {
  const { time } = world.own;
  const pixels = Math.round(canvas.clientWidth * Math.min(devicePixelRatio, 2));
  if (pixels === 0) return;
  if (canvas.width !== pixels || canvas.height !== pixels) canvas.width = canvas.height = pixels;
  pen.setTransform(pixels / ARENA, 0, 0, pixels / ARENA, 0, 0);
  pen.clearRect(0, 0, ARENA, ARENA);
  pen.textAlign = "center";
  pen.lineCap = "round";

  dust.forEach((speck, index) => disc(speck, 2, "#aab6ff", 0.35 + 0.25 * Math.sin(time / 700 + index)));
  if (!roundAt(time).isOver) drawPinhole(time);
  world.stars.forEach((star) => drawStar(star, time));
  /** @type {Map<string, Point>} */
  const places = new Map(world.present);
  places.set(world.id, world.own);
  tails = new Map([...tails].filter(([id, [newest]]) => places.has(id) && newest && newest.time <= time));
  for (const player of players) {
    const place = places.get(player.id);
    if (place) drawComet(player, place, time);
    for (const scoring of world.scorings.filter(({ id }) => id === player.id)) {
      drawScoring(scoring, scoring.points > 0 ? player.colour : "#ff6262", time);
    }
  }
}
