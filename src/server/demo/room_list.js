/** The menu's list of public rooms. */

import { element, make } from "./dom.js";
import { askForPassword } from "./password.js";
import { list } from "./pinhole-client.js";
import { GAME } from "./protocol.js";

/** In milliseconds. */
const INTERVAL = 3000;
const SHOWN = 6;

/**
 * Keeps the list fresh until the signal, or until the password is refused.
 * @param {string} server
 * @param {string} password
 * @param {(code: string) => void} choose
 * @param {AbortSignal} signal
 */
export async function showRooms(server, password, choose, signal) {
  const [rooms, note] = [element("rooms"), element("rooms-note")];
  /** @param {import("./pinhole-client.js").ListedRoom} room */
  const row = ({ code, members, limit, locked, properties }) => {
    const title = make("bdi", properties.get("title") ?? code);
    const button = make("button", title, make("span", `${members} of ${limit}`));
    button.disabled = locked || members >= limit;
    button.value = code;
    button.onclick = () => choose(code);
    return make("li", button);
  };
  rooms.replaceChildren();
  note.textContent = "Looking…";
  while (!signal.aborted) {
    try {
      if (!document.hidden) {
        // A list is one round of requests, for which WebRTC is not worth setting up.
        const page = await list(server, { game: GAME, password, pageSize: SHOWN, webrtc: false, signal });
        const fresh = make("ul", ...page.rooms.map(row));
        fresh.id = rooms.id;
        // Replacing a button would take away its focus, or a press that has begun.
        if (!fresh.isEqualNode(rooms)) rooms.replaceChildren(...fresh.children);
        note.textContent = page.total === 0 ? "There are none yet. Quick play opens one." : "";
      }
    } catch (error) {
      if (signal.aborted) return;
      rooms.replaceChildren();
      if (askForPassword(error)) {
        note.textContent = "They are listed once the server has its password.";
        return;
      }
      note.textContent = `They cannot be listed: ${error instanceof Error ? error.message : error}`;
    }
    await new Promise((resolve) => setTimeout(resolve, INTERVAL));
  }
}
