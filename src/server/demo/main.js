/** The way from the menu into a room and back. */

import { copy, element, input, show } from "./dom.js";
import { play } from "./game.js";
import { askForPassword, onPassword } from "./password.js";
import { PinholeError, join, match } from "./pinhole-client.js";
import { GAME } from "./protocol.js";
import { showRooms } from "./room_list.js";
import { MAX_PLAYERS } from "./rules.js";

/** @import { JoinOptions, Room } from "./pinhole-client.js" */

/** The page's own URL also finds a server that is on port 443, or behind a proxy. */
const SERVER = new URL(".", location.href).href;

const NAMES = ["Halley", "Encke", "Borrelly", "Tempel", "Hartley", "Swift", "Tuttle", "Lovejoy", "Ikeya", "Biela"];

/** @type {Record<string, string>} */
const REFUSALS = {
  no_such_room: "There is no such room",
  room_full: "That room is full",
  name_taken: "That name is taken",
  no_answer: "The server does not answer",
};

/** Ends whatever the present screen has under way. */
let screen = new AbortController();

function nextScreen() {
  screen.abort();
  screen = new AbortController();
  return screen.signal;
}

/**
 * The tab's history holds the name, the password and the room, so a reload goes straight back to its seat.
 * @param {string | null} code
 */
function remember(code) {
  const state = { name: input("name").value, password: input("password").value, code };
  history.replaceState(state, "", code === null ? location.pathname : `#${code}`);
}

/** @param {string} invitation A room's code, or nothing. */
function openMenu(invitation = "") {
  const accept = element("accept");
  accept.hidden = invitation === "";
  accept.textContent = `Join the room ${invitation.slice(0, 11)}`;
  accept.onclick = () => joinByCode(invitation);
  if (invitation === "") remember(null);
  onPassword(() => openMenu(invitation));
  show("menu");
  void showRooms(SERVER, input("password").value, joinByCode, nextScreen());
}

/** @type {(state: "refused" | "closed", error: unknown, retry: () => void) => void} */
function fail(state, error, retry) {
  const title = (error instanceof PinholeError && REFUSALS[error.code]) || "You cannot join";
  const cause = error instanceof Error ? error.message : String(error);
  element("failure-title").textContent = state === "closed" ? "You are out of the room" : title;
  element("failure-cause").textContent = cause;
  element("retry").onclick = retry;
  show(state);
}

/** @type {(destination: string, connect: (options: JoinOptions) => Promise<Room>, invitation?: string) => Promise<void>} */
async function enter(destination, connect, invitation) {
  const signal = nextScreen();
  element("destination").textContent = destination;
  show("connecting");
  const name = input("name").value.trim();
  const [password, shareAddress] = [input("password").value, input("share-address").checked];
  let room;
  try {
    room = await connect({ game: GAME, password, shareAddress, signal, ...(name && { name }) });
  } catch (error) {
    if (signal.aborted) return;
    if (askForPassword(error)) openMenu(invitation);
    else fail("refused", error, () => void enter(destination, connect, invitation));
    return;
  }
  const code = room.info.name;
  remember(code);
  input("link").value = location.href;
  const error = await play(room, signal);
  if (!signal.aborted) fail("closed", error ?? "The room has closed.", () => joinByCode(code));
}

/** @param {string} code */
function joinByCode(code) {
  void enter(`Joining the room ${code}`, (options) => join(SERVER, { ...options, code }), code);
}

function start() {
  const code = new URLSearchParams(location.hash.slice(1)).keys().next().value ?? "";
  if (code !== "" && code === history.state?.code) joinByCode(code);
  else openMenu(code);
}

element("quick").onclick = () =>
  enter("Finding a public room", (options) => {
    const properties = { title: `${options.name ?? "Somebody"}'s room` };
    return match(SERVER, { ...options, limit: MAX_PLAYERS, properties });
  });
element("create").onclick = () =>
  enter("Opening a private room", (options) => join(SERVER, { ...options, limit: MAX_PLAYERS }));
element("by-code").onsubmit = (event) => {
  event.preventDefault();
  // A whole link may have been pasted.
  joinByCode(input("code").value.replace(/^.*#/, ""));
};
for (const id of ["cancel", "back", "leave"]) element(id).onclick = () => openMenu();
element("copy").onclick = async () => {
  element("copy").textContent = (await copy(input("link"))) ? "Copied" : "Not copied";
  setTimeout(() => (element("copy").textContent = "Copy link"), 2000);
};
addEventListener("hashchange", start);

const randomName = `${NAMES[Math.floor(Math.random() * NAMES.length)]} ${10 + Math.floor(Math.random() * 90)}`;
input("name").value = history.state?.name ?? randomName;
input("password").value = history.state?.password ?? "";
start();
