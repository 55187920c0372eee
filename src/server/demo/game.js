/** Plays in one room: it joins the room's messages and properties to the world and to what is drawn. */

import { drawArena } from "./arena.js";
import { show } from "./dom.js";
import { drawPaths } from "./paths.js";
import { ownPaths, playersOf } from "./players.js";
import { PATHS_KEY, SEND_INTERVAL, encodePaths, encodeState } from "./protocol.js";
import { drawScores } from "./scores.js";
import { steer } from "./steering.js";
import { World } from "./world.js";

/** @import { Room } from "./pinhole-client.js" */

/** In milliseconds. */
const PANEL_INTERVAL = 250;

/**
 * Resolves when the room has closed, or when the signal has made this player leave.
 * @param {Room} room
 * @param {AbortSignal} leaving
 * @returns {Promise<Error | null>}
 */
export async function play(room, leaving) {
  const ended = new AbortController();
  const world = new World(room.id, room.time());
  const steering = steer(ended.signal);
  let players = playersOf(room);
  let published = "";

  const refresh = () => {
    show(room.transport === null ? "lost" : "playing");
    players = playersOf(room);
    drawScores(world, players);
    drawPaths(players);
    const paths = encodePaths(ownPaths(room));
    if (room.transport === null || paths === published) return;
    published = paths;
    room.changeProperties({ own: true, set: { [PATHS_KEY]: paths } }).catch(() => (published = ""));
  };
  // A hidden tab gets no frames, so its comet leaves the arena until it is back.
  let sendAt = 0;
  let frame = requestAnimationFrame(function step(now) {
    frame = requestAnimationFrame(step);
    world.advance(room.time(), steering());
    if (now >= sendAt) {
      room.broadcast(encodeState(world.own));
      sendAt = Math.max(sendAt + SEND_INTERVAL, now);
    }
    drawArena(world, players);
  });
  const timer = setInterval(refresh, PANEL_INTERVAL);
  const listeners = [
    room.on("message", ({ from, data }) => world.receive(from, data, room.time())),
    room.on("leave", ({ id }) => world.others.delete(id)),
  ];
  refresh();

  /** @type {Error | null} */
  const error = await new Promise((resolve) => {
    room.on("close", ({ error }) => resolve(error));
    leaving.addEventListener("abort", () => resolve(null), { signal: ended.signal });
  });
  ended.abort();
  cancelAnimationFrame(frame);
  clearInterval(timer);
  listeners.forEach((remove) => remove());
  if (leaving.aborted) void room.leave();
  return error;
}
