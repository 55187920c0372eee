/** One room: its settings, its members and their paths. */

import { ban, close, remove } from "./actions.js";
import { Failure, get } from "./api.js";
import { badge, button, element, html, note, render, table } from "./dom.js";
import { Feed } from "./feed.js";
import { UNKNOWN, address, count, host, milliseconds, sentence } from "./format.js";
import { currentRoom, roomQuery } from "./location.js";
import { showMatrix } from "./matrix.js";
import { name, plainName } from "./names.js";

/** @import { Member, Room } from "./answers.js" */

/** The paths grow with the square of the members, so a larger room is asked only when the operator wants. */
const MAX_LIVE_MEMBERS = 32;

const TRANSPORTS = { udp: "UDP", websocket: "WebSocket", webrtc: "WebRTC" };

/** @param {number | undefined} percent */
const loss = (percent) => (percent === undefined ? UNKNOWN : `${percent}%`);

/**
 * @param {Room} room
 * @param {Member} member
 * @param {number} index
 */
function row(room, member, index) {
  const badges = [
    member.name === room.owner && badge("owner"),
    member.name === room.host && badge("host"),
    member.silent ? badge("silent", "bad") : !member.paths && badge("did not answer", "warn"),
  ];
  const [who, from] = [plainName(member.name), host(member.address)];
  return {
    key: member.name,
    cells: [
      [html("span", { class: "number" }, String(index + 1)), name(member.name), ...badges.flatMap((it) => [" ", it])],
      [html("code", {}, address(member.address))],
      [TRANSPORTS[member.transport]],
      [milliseconds(member.rtt_ms)],
      [loss(member.uplink_loss_percent)],
      [loss(member.downlink_loss_percent)],
      [member.limit_drops === undefined ? UNKNOWN : count(member.limit_drops)],
      [
        button("Remove…", () => remove(room, member.name), `Remove ${who}`),
        button("Ban…", () => ban(from), `Ban ${from}, the address of ${who}`),
      ],
    ],
  };
}

/** @param {Node | null} message Stands in the place of the room. */
function showInstead(message) {
  render(element("room-note"), message && html("div", { class: "card" }, message));
  element("room-members").hidden = element("room-paths").hidden = message !== null;
  if (message) for (const id of ["room-facts", "room-actions"]) render(element(id));
}

/** @param {Room} answer */
function show(answer) {
  const { game, layout, members, limit, locked, shard } = answer;
  const isLive = members.length <= MAX_LIVE_MEMBERS;
  const facts = [
    `${members.length} of ${limit} members`,
    layout,
    answer.public && "public",
    locked && "locked",
    `shard ${shard}`,
    !isLive && "too large to refresh by itself",
  ];
  showInstead(null);
  render(element("room-name"), name(answer.name));
  render(element("room-facts"), game && name(game), game && " · ", facts.filter(Boolean).join(" · "));
  render(
    element("room-actions"),
    !isLive && button("Refresh", () => void room.refresh()),
    button("Close room…", () => close(answer)),
  );
  const figures = ["Round trip", "Loss up", "Loss down", "Limit drops"];
  render(
    element("members"),
    table(
      [
        ["Member", "name"],
        ["Address", "address"],
        ["By"],
        ...figures.map((heading) => /** @type {[string, string]} */ ([heading, "figure"])),
        ["Actions", "actions"],
      ],
      members.map((member, index) => row(answer, member, index)),
    ),
  );
  showMatrix(answer);
}

/** @type {Feed<Room>} */
export const room = new Feed({
  load: () => get(`room?${roomQuery(currentRoom() ?? { name: "" })}&paths`),
  show,
  fail(error) {
    const isGone = error instanceof Failure && error.message === "no such room";
    showInstead(note(isGone ? "This room does not exist, or no longer does." : sentence(error)));
  },
  restMs: ({ members }) => (members.length <= MAX_LIVE_MEMBERS ? 0 : Infinity),
});

/** @param {string} roomName */
export function enterRoom(roomName) {
  render(element("room-name"), name(roomName));
  showInstead(note("Asking the members about their paths…"));
}
