/** What an operator can do, with the words that ask for its confirmation. */

import { call, query } from "./api.js";
import { confirm } from "./confirm.js";
import { counted } from "./format.js";
import { roomQuery } from "./location.js";
import { name } from "./names.js";

/** @import { RoomName } from "./answers.js" */

/** The room has meanwhile moved to another node, which has been told. */
const PASSED_ON = 202;

/**
 * @param {RoomName} room
 * @param {string} member
 */
export function remove(room, member) {
  confirm({
    question: ["Remove ", name(member), " from ", name(room.name), "?"],
    consequence:
      "The member loses its seat, and its token becomes invalid. On an open server the player can join again, unless you also ban its address.",
    verb: "Remove",
    async run() {
      const { status } = await call("DELETE", `member?${roomQuery(room)}&${query({ member })}`);
      return [status === PASSED_ON ? "Asked the room's node to remove " : "Removed ", name(member), "."];
    },
  });
}

/** @param {RoomName} room */
export function close(room) {
  confirm({
    question: ["Close ", name(room.name), "?"],
    consequence: "Everyone in the room is removed, and their match ends. The name is then free for a new room.",
    verb: "Close room",
    async run() {
      const { status } = await call("DELETE", `room?${roomQuery(room)}`);
      return [status === PASSED_ON ? "Asked the room's node to close " : "Closed ", name(room.name), "."];
    },
  });
}

/**
 * @param {string} address
 * @param {() => void} [onBanned]
 */
export function ban(address, onBanned) {
  const standsForNetwork = !address.includes("/") && /:.*:/.test(address) && !address.includes(".");
  confirm({
    question: ["Ban ", name(address), standsForNetwork && " and its /64", "?"],
    consequence: "All members who come from there are removed, in every room, and nobody can join from there.",
    verb: "Ban",
    hasDuration: true,
    async run(duration) {
      const { body } = await call("PUT", `bans/${encodeURIComponent(address)}${duration && `?duration=${duration}`}`);
      const { network, removed } = /** @type {{network: string, removed: number}} */ (body);
      onBanned?.();
      return [`Banned ${network}, and removed ${counted(removed, "member")}.`];
    },
  });
}

/** @param {string} network */
export function unban(network) {
  confirm({
    question: [`Lift the ban of ${network}?`],
    consequence: "Players can join from there again, unless another ban covers them.",
    verb: "Unban",
    async run() {
      await call("DELETE", `bans/${encodeURIComponent(network)}`);
      return [`Lifted the ban of ${network}.`];
    },
  });
}

/** @param {string} node */
export function drain(node) {
  confirm({
    question: [`Drain ${node}?`],
    consequence:
      "The node moves its rooms to the other nodes, where their matches go on. It then exits, and this page loses its connection.",
    verb: "Drain",
    async run() {
      await call("POST", "drain");
      return [`${node} is draining.`];
    },
  });
}
