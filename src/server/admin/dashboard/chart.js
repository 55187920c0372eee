/** A figure, its line chart and its legend. Pointing at the chart shows the figures of that moment. */

import { element, html, render, svg } from "./dom.js";
import { UNKNOWN, duration, moment } from "./format.js";

/** @import { Sample } from "./history.js" */

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {(sample: Sample) => number} value NaN where it is not known.
 * @property {string} colour A class of the style sheet.
 * @property {boolean} [isLimit] It is dashed, and may lie above the chart.
 */

/**
 * @typedef {object} Plot
 * @property {(sample: Sample) => [figure: string, caption: string]} headline
 * @property {Series[]} series
 * @property {(value: number) => string} format
 * @property {number} leastTop The scale reaches at least this far, so that noise looks as small as it is.
 */

/** The chart spans the shortest of these that holds all samples. */
const SPANS_MS = [1, 2, 5, 10, 15].map((minutes) => minutes * 60_000);

/** A limit that is further above the other lines than this would flatten them. */
const MAX_HEADROOM = 5;

/** @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {Sample[]} samples
 * @param {Plot} plot
 */
function topOf(samples, { series, leastTop }) {
  /** @param {Series[]} some */
  const highest = (some) => Math.max(leastTop, ...some.map((it) => Math.max(...samples.map((s) => it.value(s) || 0))));
  const [measured, all] = [highest(series.filter((it) => !it.isLimit)), highest(series)];
  return roundUp(all <= MAX_HEADROOM * measured ? all : measured);
}

/**
 * The stretches of a line between its gaps.
 * @param {Sample[]} samples
 * @param {(sample: Sample) => [x: number, y: number]} place
 */
function stretches(samples, place) {
  /** @type {[number, number][][]} */
  const all = [[]];
  for (const sample of samples) {
    const point = place(sample);
    if (!sample.before || Number.isNaN(point[1])) all.push([]);
    if (!Number.isNaN(point[1])) all.at(-1)?.push(point);
  }
  return all.filter((points) => points.length > 0);
}

export class Chart {
  #body;
  #redraw = () => {};
  /**
   * Where the pointer is, from 0 at the chart's left edge to 1 at its right.
   * @type {number | undefined}
   */
  #pointer;

  /** @param {string} id Of a card, whose last child the chart fills. */
  constructor(id) {
    const card = element(id);
    this.#body = card.lastElementChild ?? card;
    card.onpointermove = card.onpointerleave = ({ type, clientX, clientY }) => {
      const box = card.querySelector(".plot")?.getBoundingClientRect();
      const isInside = box && type === "pointermove" && box.top <= clientY && clientY <= box.bottom;
      this.#pointer = isInside ? (clientX - box.left) / box.width : undefined;
      this.#redraw();
    };
  }

  /**
   * @param {Sample[]} samples
   * @param {Plot} plot
   */
  show(samples, plot) {
    this.#redraw = () => this.#draw(samples, plot);
    this.#redraw();
  }

  /**
   * @param {Sample[]} samples
   * @param {Plot} plot
   */
  #draw(samples, plot) {
    const [first, last, pointer] = [samples[0], samples.at(-1), this.#pointer];
    if (!first || !last) return;
    const span = SPANS_MS.find((span) => span >= last.time - first.time) ?? last.time - first.time;
    const top = topOf(samples, plot);
    /** @param {Sample} sample */
    const x = (sample) => Math.round(1e4 - (1e4 * (last.time - sample.time)) / span) / 100;
    const shown = pointer === undefined ? last : (samples.find((sample) => x(sample) >= 100 * pointer) ?? last);

    const lines = plot.series.map(({ value, colour, isLimit }, index) => {
      // It would only colour the axis.
      if (index > 0 && !samples.some(value)) return null;
      const parts = stretches(samples, (sample) => [x(sample), Math.round(1e4 - (1e4 * value(sample)) / top) / 100]);
      const points = parts.map((part) => ({ from: part[0]?.[0], all: part.join(" ") }));
      const area = points.map(({ from, all }) => `M${all}V100H${from}Z`).join("");
      return svg(
        "g",
        { class: colour },
        index === 0 && svg("path", { class: "area", d: area }),
        svg("path", { class: isLimit ? "line limit" : "line", d: points.map(({ all }) => `M${all}h0`).join("") }),
      );
    });
    const legend = plot.series.map(({ label, value, colour, isLimit }) => {
      const figure = Number.isNaN(value(shown)) ? UNKNOWN : plot.format(value(shown));
      return html("li", { class: isLimit ? `${colour} limit` : colour }, `${label} `, html("b", {}, figure));
    });
    const [figure, caption] = plot.headline(shown);
    render(
      this.#body,
      html("p", { class: "headline" }, html("strong", {}, figure), " ", caption),
      html("p", { class: "axis", "aria-hidden": "true" }, plot.format(top)),
      svg(
        "svg",
        { class: "plot", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        svg("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" }),
        ...lines.reverse(),
        shown !== last && svg("path", { class: "cursor", d: `M${x(shown)},0V100` }),
      ),
      html(
        "p",
        { class: "axis", "aria-hidden": "true" },
        html("span", {}, `−${duration(span / 1000)}`),
        html("span", {}, moment(shown.time)),
      ),
      html("ul", { class: "legend" }, ...legend),
    );
  }
}
