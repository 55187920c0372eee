/** Who reaches whom in a room: senders down, receivers across. */

import { element, html, note, render } from "./dom.js";
import { counted, milliseconds } from "./format.js";
import { name, plainName } from "./names.js";
import { PATHS } from "./reasons.js";

/** @import { Member, Path, Room } from "./answers.js" */

/** With more members a cell has room for a letter only. */
const MAX_DETAILED = 10;

/** A larger matrix is shown in blocks of this many senders and receivers. */
const BLOCK = 32;

const senders = element("senders", HTMLSelectElement);
const receivers = element("receivers", HTMLSelectElement);

/**
 * What the sender says of each of its paths, or else what the server knows. There is none between two guests of a star.
 * @param {Room} room
 * @param {Member} from
 * @returns {({how: string, path?: Path} | null)[]}
 */
function pathsOf(room, from) {
  const [said, relayed] = [new Map(from.paths?.map((path) => [path.to, path])), new Set(from.relay_to)];
  return room.members.map((to) => {
    if (to === from || (room.layout === "star" && from.name !== room.host && to.name !== room.host)) return null;
    const path = said.get(to.name);
    return { path, how: path ? (path.reason ?? "direct") : relayed.has(to.name) ? "relayed" : "direct" };
  });
}

/** @param {string} how */
const tone = (how) => (how === "direct" ? "direct" : ["lost", "lossy"].includes(how) ? "failed" : "relayed");

/** @param {string} how */
const letter = (how) => PATHS[how]?.[0] ?? "r";

/** @param {Path | undefined} path */
function figures(path) {
  if (!path) return "";
  return milliseconds(path.rtt_us / 1000) + (path.loss_percent ? `, ${path.loss_percent}% lost` : "");
}

/**
 * Offers the blocks of so many members, and gives where the chosen one begins.
 * @param {HTMLSelectElement} select
 * @param {number} members
 */
function chosenBlock(select, members) {
  const firsts = Array.from({ length: Math.ceil(members / BLOCK) }, (_, n) => n * BLOCK);
  render(select, ...firsts.map((it) => html("option", { value: it }, `${it + 1}–${Math.min(members, it + BLOCK)}`)));
  return Number(select.value);
}

/** @param {string[]} ways How each path goes. */
function legend(ways) {
  const items = [...new Set(ways)]
    .sort()
    .map((how) =>
      html(
        "li",
        {},
        html("span", { class: `mark ${tone(how)}` }, letter(how)),
        html(
          "p",
          {},
          html("b", {}, how),
          html(
            "span",
            { class: "muted" },
            ` · ${counted(ways.filter((it) => it === how).length, "path")} · `,
            PATHS[how]?.[1],
          ),
        ),
      ),
    );
  return html("ul", { class: "reasons" }, ...items);
}

/** @param {Room} room */
export function showMatrix(room) {
  const { members } = room;
  senders.onchange = receivers.onchange = () => showMatrix(room);
  element("blocks").hidden = members.length <= BLOCK;
  if (members.length < 2) return render(element("matrix"), note("A member who is alone has no paths."));

  const isDetailed = members.length <= MAX_DETAILED;
  const [top, left] = [chosenBlock(senders, members.length), chosenBlock(receivers, members.length)];
  const all = members.map((from) => pathsOf(room, from));
  /** @type {(scope: "row" | "col", member: Member, index: number) => Node} */
  const heading = (scope, member, index) =>
    html(
      "th",
      { scope, "aria-label": plainName(member.name), title: plainName(member.name) },
      html("span", { class: "number" }, String(index + 1)),
      (isDetailed || scope === "row") && name(member.name),
    );
  /** @param {{how: string, path?: Path} | null} cell */
  const draw = (cell) => {
    if (!cell) return html("td", { "aria-label": "no path" });
    const { how, path } = cell;
    const words = `${how} ${figures(path)}`;
    return isDetailed
      ? html(
          "td",
          { class: tone(how) },
          html("b", { "data-letter": letter(how) }, html("span", {}, how)),
          " ",
          html("small", {}, figures(path)),
        )
      : html("td", { class: tone(how), title: words, "aria-label": words }, letter(how));
  };
  const columns = members.slice(left, left + BLOCK).map((to, n) => heading("col", to, left + n));
  const rows = members.slice(top, top + BLOCK).map((from, n) => {
    const cells = all[top + n]?.slice(left, left + BLOCK) ?? [];
    return html("tr", {}, heading("row", from, top + n), ...cells.map(draw));
  });
  render(
    element("matrix"),
    html(
      "div",
      { class: "scrolls", tabindex: 0, role: "region", "aria-label": "Paths, from each row to each column" },
      html(
        "table",
        { class: isDetailed ? "matrix detailed" : "matrix" },
        html("thead", {}, html("tr", {}, html("th", { scope: "col" }, "From ↓ to →"), ...columns)),
        html("tbody", {}, ...rows),
      ),
    ),
    legend(all.flat().flatMap((cell) => cell?.how ?? [])),
  );
}
