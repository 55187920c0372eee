/**
 * The picture of the paths. The server and the players stand in a ring, so no line crosses a third of them. Each half
 * of a line between two players shows whether the player at that end sends directly.
 */

import { element } from "./dom.js";

/** @import { Player } from "./players.js" */
/** @import { Point } from "./rules.js" */

/** @type {(tag: string, attributes: Record<string, string | number>, text?: string) => SVGElement} */
function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

/** @type {(from: Point, to: Point, kind: string) => SVGElement} */
function line(from, to, kind) {
  return shape("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y, class: kind });
}

/** @param {Player[]} players */
export function drawPaths(players) {
  /** @param {number} index */
  const place = (index) => {
    const angle = (2 * Math.PI * index) / (players.length + 1);
    return { x: 120 + 72 * Math.sin(angle), y: 94 - 64 * Math.cos(angle) };
  };
  const server = place(0);
  const isCrowded = players.length > 5;
  // Without the server, what the others have said of their links to it is out of date.
  const isLost = players.some(({ member, paths }) => !member && paths.transport === null);
  const placed = players.map((player, index) => ({ ...player, ...place(index + 1) }));

  const lines = placed.flatMap((from) => {
    const others = placed.filter((to) => to !== from);
    const direct = others.filter((to) => from.paths.direct.includes(to.id));
    const halves = direct.map((to) => line(from, { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 }, "direct"));
    if (isLost || from.paths.transport === null || from.member?.silent) return halves;
    const isRelayed = others.some((to) => !direct.includes(to) || !to.paths.direct.includes(from.id));
    return [line(from, server, `${from.paths.transport} ${isRelayed ? "relaying" : "idle"}`), ...halves];
  });
  const marks = placed.flatMap(({ x, y, colour, label, member }) => [
    member?.browser === false
      ? shape("rect", { x: x - 7, y: y - 7, width: 14, height: 14, rx: 2, fill: colour })
      : shape("circle", { cx: x, cy: y, r: 8, fill: colour }),
    shape(
      "text",
      { x, y: y < 90 ? y - 13 : y + 24 },
      member ? [...label].slice(0, isCrowded ? 4 : undefined).join("") : "You",
    ),
  ]);
  element("paths").classList.toggle("crowded", isCrowded);
  element("paths").replaceChildren(
    ...lines,
    ...marks,
    shape("rect", { x: server.x - 13, y: server.y - 8, width: 26, height: 16, rx: 4, class: "server" }),
    shape("text", { x: server.x, y: server.y - 14 }, "Server"),
  );
}
