/** The list of rooms. The server searches, sorts and pages it. */

import { get, query } from "./api.js";
import { badge, bar, element, html, note, render, table } from "./dom.js";
import { Feed } from "./feed.js";
import { UNKNOWN, count, percent, sentence } from "./format.js";
import { roomLink, roomQuery } from "./location.js";
import { name } from "./names.js";
import { Pager } from "./pager.js";

/** @import { RoomList } from "./answers.js" */

/** Each search looks at every room, so it waits for a pause in the typing. */
const TYPING_PAUSE_MS = 150;

const search = element("search", HTMLInputElement);
const sort = element("sort", HTMLSelectElement);
const pager = new Pager("rooms-pager", 12, () => void rooms.refresh());

/** @param {RoomList} list */
function show({ rooms, total }) {
  if (!pager.show(total)) return;
  const rows = rooms.map((room) => {
    const share = room.direct_paths / room.paths;
    return {
      key: roomQuery(room),
      cells: [
        [
          roomLink(room),
          " ",
          room.game && html("span", { class: "muted" }, name(room.game)),
          " ",
          room.public && badge("public"),
        ],
        [count(room.members)],
        room.paths > 0 ? [bar(share, "green"), percent(share)] : [UNKNOWN],
      ],
    };
  });
  const text = search.value.trim();
  const empty = text
    ? note("No room, game, member or address here has “", name(text), "” in it.")
    : note("There are no rooms. One appears here as soon as a player joins it.");
  render(
    element("rooms"),
    rows.length > 0
      ? table(
          [
            ["Room", "name"],
            ["Members", "figure"],
            ["Direct", "figure share"],
          ],
          rows,
        )
      : empty,
  );
}

/** @type {Feed<RoomList>} */
export const rooms = new Feed({
  load: () =>
    get(`rooms?${query({ search: search.value.trim(), sort: sort.value, offset: pager.offset, limit: pager.size })}`),
  show,
  fail: (error) => render(element("rooms"), note(sentence(error))),
});

function startOver() {
  pager.offset = 0;
  void rooms.refresh();
}

let typing = 0;
search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(startOver, TYPING_PAUSE_MS);
};
sort.onchange = startOver;
