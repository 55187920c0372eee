/** The list of bans. Its one field both searches them and makes a new one. */

import { ban, unban } from "./actions.js";
import { get } from "./api.js";
import { button, element, html, note, render, table } from "./dom.js";
import { Feed } from "./feed.js";
import { moment, sentence } from "./format.js";
import { Pager } from "./pager.js";

/** @import { Ban } from "./answers.js" */

/** Bans seldom change, and there may be 10,000. */
const REST_MS = 10_000;

const field = element("network", HTMLInputElement);
const pager = new Pager("bans-pager", 8, draw);

/** @type {Ban[]} */
let all = [];

function draw() {
  const found = all.filter(({ network }) => network.includes(field.value.trim().toLowerCase()));
  if (!pager.show(found.length)) return;
  const rows = found.slice(pager.offset, pager.offset + pager.size).map(({ network, until }) => ({
    key: network,
    cells: [
      [html("code", {}, network)],
      [until ? moment(until) : "Never"],
      [button("Unban…", () => unban(network), `Unban ${network}`)],
    ],
  }));
  render(
    element("bans"),
    rows.length > 0
      ? table([["Network", "name"], ["Ends"], ["Actions", "actions"]], rows)
      : note(all.length > 0 ? "No ban is written like that." : "Nobody is banned."),
  );
}

export const bans = new Feed({
  load: () => /** @type {Promise<{bans: Ban[]}>} */ (get("bans")),
  show(answer) {
    all = answer.bans;
    draw();
  },
  fail: (error) => render(element("bans"), note(sentence(error))),
  restMs: () => REST_MS,
});

field.oninput = draw;
element("new-ban").onsubmit = (event) => {
  event.preventDefault();
  if (field.value.trim()) ban(field.value.trim(), () => (field.value = ""));
};
