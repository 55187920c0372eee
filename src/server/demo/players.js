/** Everyone in the room, with what the page shows of each. */

import { PATHS_KEY, decodePaths } from "./protocol.js";

/** @import { Member, Room } from "./pinhole-client.js" */
/** @import { Paths } from "./protocol.js" */
/**
 * @typedef {object} Player
 * @property {string} id
 * @property {string} name
 * @property {string} label The name, cut to fit beside a comet.
 * @property {string} colour
 * @property {Paths} paths
 * @property {Member | null} member It is `null` for this page's own player.
 */

const COLOURS = ["#5ee0ff", "#ff7ab8", "#9dff6b", "#ff9950", "#b79bff", "#ff6262", "#4fe8c2", "#7d9dff"];
const MAX_LABEL = 12;

/**
 * @param {Room} room
 * @returns {Paths}
 */
export function ownPaths(room) {
  const direct = room.members().filter(({ path }) => path === "direct");
  return { transport: room.transport, direct: direct.map(({ id }) => id) };
}

/**
 * They are in the order of their ids, so every page gives each the same colour.
 * @param {Room} room
 * @returns {Player[]}
 */
export function playersOf(room) {
  const others = room.members().map((member) => {
    const { id, name } = member;
    return { id, name, member, paths: decodePaths(room.properties(id).get(PATHS_KEY)) };
  });
  const all = [{ id: room.id, name: room.name, member: null, paths: ownPaths(room) }, ...others];
  all.sort((a, b) => (a.id < b.id ? -1 : 1));
  const free = new Set(COLOURS);
  return all.map((player) => {
    // Beginning at a colour of its own, a player mostly keeps it as others come and go.
    const first = parseInt(player.id.slice(-2), 16) % COLOURS.length;
    const colour = [...COLOURS.slice(first), ...COLOURS].find((colour) => free.delete(colour)) ?? "#ffffff";
    const letters = [...player.name];
    const label = letters.length > MAX_LABEL ? `${letters.slice(0, MAX_LABEL - 1).join("")}…` : player.name;
    return { ...player, colour, label };
  });
}
