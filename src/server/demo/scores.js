/** The scores, the round's clock and its winner. */

import { element, make } from "./dom.js";
import { roundAt } from "./rules.js";

/** @import { Player } from "./players.js" */
/** @import { World } from "./world.js" */

/** @param {Player & { score: number }} player */
function row({ name, colour, member, score }) {
  const note = make("small", "you");
  if (member) {
    const path = `${member.path === "direct" ? "direct" : "relayed"}, ${Math.round(member.rtt)} ms`;
    note.textContent = member.silent ? "silent" : `${member.browser ? "" : "native, "}${path}`;
    note.className = "path";
  }
  const item = make("li", make("bdi", name), note, make("b", String(score)));
  item.style.setProperty("--colour", colour);
  item.classList.toggle("silent", member?.silent === true);
  return item;
}

/** @type {(world: World, players: Player[]) => void} */
export function drawScores(world, players) {
  const ranked = players.map((player) => ({ ...player, score: world.scoreOf(player.id) }));
  ranked.sort((a, b) => b.score - a.score);
  element("scores").replaceChildren(...ranked.map(row));

  const { isOver, left } = roundAt(world.own.time);
  const seconds = String(Math.ceil(left / 1000));
  element("clock").textContent = isOver ? `Next round in ${seconds}` : `0:${seconds.padStart(2, "0")}`;
  const [first, second] = ranked;
  const result = element("result");
  result.hidden = !isOver;
  if (!isOver || !first) return;
  if (first.score === second?.score) result.replaceChildren(`A draw at ${first.score}`);
  else if (first.member) result.replaceChildren(make("bdi", first.name), ` wins with ${first.score}`);
  else result.replaceChildren(`You ${second ? "win with" : "scored"} ${first.score}`);
}
