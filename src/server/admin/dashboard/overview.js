/** What the charts show, and the budget. */

import { Chart } from "./chart.js";
import { bar, element, html, render } from "./dom.js";
import { UNKNOWN, bitsPerSecond, bytes, count, counted, duration, percent, perSecond } from "./format.js";
import { rate } from "./history.js";

/** @import { Overview } from "./answers.js" */
/** @import { Plot, Series } from "./chart.js" */
/** @import { Sample } from "./history.js" */

/** One for each line that can be told from the others. */
const COLOURS = ["blue", "amber", "violet", "green", "rose"];

/** From this share of the budget on, the server opens no new rooms. */
const NEARLY_SPENT = 0.9;

/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b, 0);

/**
 * @param {number} value
 * @param {(value: number) => string} format
 */
const known = (value, format) => (Number.isNaN(value) ? UNKNOWN : format(value));

/**
 * Gives each its colour. If there are too many, the last line is the sum of all the rest.
 * @param {Omit<Series, "colour">[]} all
 * @returns {Series[]}
 */
function coloured(all) {
  const others = all.length > COLOURS.length ? all.slice(COLOURS.length - 1) : [];
  // By name, so that two lines do not swap colours whenever one overtakes the other.
  const named = all.slice(0, all.length - others.length).sort((a, b) => a.label.localeCompare(b.label));
  const own = named.map((it, n) => ({ ...it, colour: COLOURS[n] ?? "" }));
  /** @param {Sample} sample */
  const value = (sample) => sum(others.map((it) => it.value(sample)));
  return others.length > 0 ? [...own, { label: `${others.length} others`, value, colour: "grey" }] : own;
}

/** @type {Plot} */
const MEMBERS = {
  headline: ({ now }) => [count(sum(Object.values(now.members))), `in ${counted(now.rooms, "room")}`],
  series: [
    { label: "UDP", value: ({ now }) => now.members.udp, colour: "blue" },
    { label: "WebSocket", value: ({ now }) => now.members.websocket, colour: "amber" },
    { label: "WebRTC", value: ({ now }) => now.members.webrtc, colour: "violet" },
  ],
  format: count,
  leastTop: 10,
};

/** @type {Plot} */
const DIRECT = {
  headline: ({ now }) =>
    now.paths > 0 ? [percent(now.direct_paths / now.paths), `of ${counted(now.paths, "path")}`] : [UNKNOWN, "no paths"],
  series: [{ label: "Direct", value: ({ now }) => now.direct_paths / now.paths, colour: "green" }],
  format: percent,
  leastTop: 1,
};

/**
 * @param {Overview} overview
 * @returns {Plot}
 */
function shards({ shards }) {
  const all = shards.map((_, n) => ({
    label: `Shard ${n}`,
    /** @param {Sample} sample */
    value: (sample) =>
      Math.min(
        1,
        rate(sample, (it) => it.shards[n]?.busy_seconds),
      ),
  }));
  return {
    headline: (sample) => [
      known(Math.max(...all.map((it) => it.value(sample))), percent),
      all.length > 1 ? `on the busiest of ${all.length}` : "on the only shard",
    ],
    // Every shard has its line and its figure, though the colours repeat.
    series: all.map((it, n) => ({ ...it, colour: COLOURS[n % COLOURS.length] ?? "" })),
    format: percent,
    leastTop: 0.1,
  };
}

/** @param {Sample} sample */
function secondsLeftInMonth({ now, time }) {
  const end = new Date(`${now.budget.month}-01T00:00:00Z`);
  return Math.max(1, (end.setUTCMonth(end.getUTCMonth() + 1) - time) / 1000);
}

/**
 * @param {Overview} overview
 * @returns {Plot}
 */
function traffic({ budget }) {
  /** @param {Sample} sample */
  const sent = (sample) => 8 * rate(sample, (it) => it.budget.used_bytes);
  /** @param {Sample} sample */
  const affordable = (sample) => {
    const { used_bytes, limit_bytes } = sample.now.budget;
    return (8 * Math.max(0, (limit_bytes ?? NaN) - used_bytes)) / secondsLeftInMonth(sample);
  };
  /** @type {Series[]} */
  const series = [
    { label: "Sent", value: sent, colour: "blue" },
    { label: "Payload received", value: (sample) => 8 * rate(sample, (it) => it.bytes_in), colour: "violet" },
    { label: "Budget allows", value: affordable, colour: "grey", isLimit: true },
  ];
  return {
    headline: (sample) => [known(sent(sample), bitsPerSecond), "sent, with headers"],
    series: budget.limit_bytes === null ? series.slice(0, 2) : series,
    format: bitsPerSecond,
    leastTop: 10_000,
  };
}

/**
 * The reasons that have occurred within the chart's time, the most frequent first.
 * @param {Sample[]} samples
 * @param {Overview} overview
 * @returns {Plot}
 */
function drops(samples, overview) {
  const all = Object.keys(overview.drops).map((reason) => {
    /** @param {Sample} sample */
    const value = (sample) => rate(sample, (it) => it.drops[reason]);
    return { label: reason, value, weight: sum(samples.map((sample) => value(sample) || 0)) };
  });
  const seen = all.filter((it) => it.weight > 0).sort((a, b) => b.weight - a.weight);
  return {
    headline: (sample) => [
      known(sum(all.map((it) => it.value(sample))), perSecond),
      `now, ${count(sum(Object.values(sample.now.drops)))} in all`,
    ],
    series: coloured(seen),
    format: perSecond,
    leastTop: 10,
  };
}

/**
 * @param {Sample[]} samples
 * @param {Sample} last
 */
function showBudget(samples, last) {
  const { month, used_bytes: used, limit_bytes: limit } = last.now.budget;
  /** @param {(overview: Overview) => number} counter */
  const risen = (counter) => sum(samples.map(({ now, before = now }) => Math.max(0, counter(now) - counter(before))));
  const pace = risen((it) => it.budget.used_bytes) / risen((it) => it.uptime_seconds);
  const left = secondsLeftInMonth(last);
  const facts = [
    ["Month", `${month} (UTC)`],
    ["Ends in", duration(left)],
    ["Total by then, at this pace", known(used + pace * left, bytes)],
  ];
  if (limit !== null && used < limit && used + pace * left > limit) {
    facts.push(["Budget runs out in", duration((limit - used) / pace)]);
  }
  const share = limit === null ? 0 : used / limit;
  render(
    element("budget"),
    html(
      "p",
      { class: "headline" },
      html("strong", {}, bytes(used)),
      limit === null ? " sent this month" : ` of ${bytes(limit)} (${percent(share)})`,
    ),
    limit === null
      ? html("p", { class: "muted" }, "There is no budget. The setting ", html("code", {}, "monthly_gb"), " sets one.")
      : bar(share, share >= 1 ? "rose" : share >= NEARLY_SPENT ? "amber" : "blue"),
    html("dl", {}, ...facts.map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value)))),
  );
}

/**
 * What the operator should act on.
 * @param {Overview} overview
 */
function warnings({ budget, failing_writes, cluster }) {
  const share = budget.used_bytes / (budget.limit_bytes ?? Infinity);
  return [
    share >= 1 && "The month's budget is spent, so nothing is relayed. Raise monthly_gb to go on.",
    share >= NEARLY_SPENT && share < 1 && "The month's budget is nearly spent, so no new rooms are opened.",
    failing_writes.length > 0 && `The server cannot write ${failing_writes.join(" and ")}. Its log has the cause.`,
    cluster?.directory.state === "down" && `The cluster's directory is down: ${cluster.directory.error}.`,
    cluster?.draining && "This node is moving its rooms away, and will then exit.",
  ].filter((text) => typeof text === "string");
}

const charts = {
  members: new Chart("members-chart"),
  direct: new Chart("direct-chart"),
  shards: new Chart("shards-chart"),
  traffic: new Chart("traffic-chart"),
  drops: new Chart("drops-chart"),
};

/** @param {Sample[]} samples */
export function showOverview(samples) {
  const last = samples.at(-1);
  if (!last) return;
  const { now } = last;
  render(
    element("about"),
    `${now.cluster?.node ?? location.host} · ${now.version} · up ${duration(now.uptime_seconds)}`,
  );
  render(element("warnings"), ...warnings(now).map((text) => html("p", { class: "alert warn" }, text)));
  charts.members.show(samples, MEMBERS);
  charts.direct.show(samples, DIRECT);
  charts.shards.show(samples, shards(now));
  charts.traffic.show(samples, traffic(now));
  charts.drops.show(samples, drops(samples, now));
  showBudget(samples, last);
}
