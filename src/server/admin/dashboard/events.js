/** Recent joins, refusals and leaves. */

import { ban } from "./actions.js";
import { get } from "./api.js";
import { badge, button, element, html, note, render } from "./dom.js";
import { Feed } from "./feed.js";
import { address, host, moment, sentence } from "./format.js";
import { roomLink } from "./location.js";
import { name } from "./names.js";
import { ENDINGS } from "./reasons.js";

/** @import { RecentEvent } from "./answers.js" */

/** As many as the server keeps of one kind. */
const SHOWN = 100;

const TONES = /** @type {const} */ ({ joined: "good", replaced: "good", left: "", refused: "bad" });

const kind = element("kind", HTMLSelectElement);

/** @param {RecentEvent} event */
function item({ number, time, event, room, game, member, address: from, reason, detail }) {
  const who = member === null ? html("span", { class: "muted" }, "No name") : name(member);
  const cause =
    reason !== null &&
    reason !== "left" &&
    html("p", { class: "cause" }, html("code", {}, reason), " ", detail ? name(sentence(detail)) : ENDINGS[reason]);
  return html(
    "li",
    { "data-key": number },
    badge(event, TONES[event]),
    html("p", { class: "who" }, who, room !== null && " · ", room !== null && roomLink({ name: room, game })),
    html("p", { class: "where" }, html("time", { datetime: time }, moment(time)), " · ", address(from)),
    cause,
    event === "refused" && reason !== "banned" && button("Ban…", () => ban(host(from)), `Ban ${host(from)}`),
  );
}

/** @param {{events: RecentEvent[]}} answer */
function show({ events }) {
  const wanted = events.filter(({ event }) => ["", event === "replaced" ? "joined" : event].includes(kind.value));
  const what = kind.value ? kind.selectedOptions[0]?.text.toLowerCase() : "joins or refusals";
  render(
    element("events"),
    wanted.length > 0
      ? html("ol", {}, ...wanted.slice(0, SHOWN).map(item))
      : note(`There have been no ${what} since the server started.`),
  );
}

export const events = new Feed({
  load: () => get("events"),
  show,
  fail: (error) => render(element("events"), note(sentence(error))),
});

kind.onchange = () => void events.refresh();
