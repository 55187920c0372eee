/** The cluster's nodes. */

import { drain } from "./actions.js";
import { badge, button, element, html, note, render, table } from "./dom.js";
import { count, milliseconds } from "./format.js";

/** @import { Cluster } from "./answers.js" */

const TONES = /** @type {const} */ ({ open: "good", full: "warn", draining: "warn", silent: "bad" });

/** @param {Cluster | null} cluster */
export function showNodes(cluster) {
  element("cluster").hidden = !cluster;
  if (!cluster) return;
  const { directory } = cluster;
  const health = {
    up: `The directory answers in ${milliseconds(directory.round_trip_us / 1000)}.`,
    settling: "The directory has just come back, and assigns no rooms yet.",
    down: "The directory is down, so this list may be out of date.",
  };
  render(element("directory"), health[directory.state]);
  const rows = cluster.nodes.map(({ addresses: [name = ""], state, rooms, members }) => ({
    key: name,
    cells: [
      [html("code", {}, name), " ", name === cluster.node && badge("this one")],
      [badge(state, TONES[state])],
      [count(rooms)],
      [count(members)],
      [name === cluster.node && !cluster.draining && button("Drain…", () => drain(name))],
    ],
  }));
  render(
    element("nodes"),
    rows.length === 0
      ? note("The directory has not listed any node yet.")
      : table([["Node", "name"], ["State"], ["Rooms", "figure"], ["Members", "figure"], ["Actions", "actions"]], rows),
  );
}
