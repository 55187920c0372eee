/** The part of the page's address after the #, which names the room being looked at. It can start no action. */

import { query } from "./api.js";
import { html } from "./dom.js";
import { name } from "./names.js";

/** @import { RoomName } from "./answers.js" */

/** @param {RoomName} room */
export const roomQuery = (room) => query({ room: room.name, game: room.game });

/** @param {RoomName} room */
export const roomLink = (room) => html("a", { href: `#${roomQuery(room)}` }, name(room.name));

/** @returns {RoomName | null} */
export function currentRoom() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const room = parameters.get("room");
  return room ? { name: room, game: parameters.get("game") } : null;
}
