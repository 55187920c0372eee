/** The page's states, the token's form, and the timer that keeps the visible parts fresh. */

import { Failure, get, hasToken, setToken } from "./api.js";
import { bans } from "./bans.js";
import { actions } from "./confirm.js";
import { element, html, render } from "./dom.js";
import { events } from "./events.js";
import { Feed } from "./feed.js";
import { moment, sentence } from "./format.js";
import { Samples } from "./history.js";
import { currentRoom } from "./location.js";
import { showNodes } from "./nodes.js";
import { showOverview } from "./overview.js";
import { enterRoom, room } from "./room.js";
import { rooms } from "./rooms.js";

/** @import { Overview } from "./answers.js" */

const TICK_MS = 2_000;

/** A rate takes two samples, so the second comes early. */
const SECOND_SAMPLE_MS = 500;

/** Rates over a shorter time are mostly noise. */
const LEAST_SAMPLE_GAP_MS = 400;

const LABELS = {
  loading: "Connecting…",
  locked: "Locked",
  live: "Live",
  paused: "Paused",
  disconnected: "Disconnected",
};

/** @type {keyof typeof LABELS} */
let state = "loading";

const samples = new Samples();
const token = element("token", HTMLInputElement);

const visibleFeeds = () => (currentRoom() ? [room] : [rooms, events, bans]);

function showView() {
  const hasNothing = state === "locked" || (state === "disconnected" && samples.all.length === 0);
  element("home").hidden = hasNothing || currentRoom() !== null;
  element("room").hidden = hasNothing || currentRoom() === null;
}

/** @param {keyof typeof LABELS} next */
function enter(next) {
  state = document.body.dataset.state = next;
  document.title = `${state === "live" ? "" : `${LABELS[state]} · `}pinhole ${location.host}`;
  render(element("state"), LABELS[state]);
  render(element("pause"), state === "paused" ? "Resume" : "Pause");
  element("pause").hidden = state !== "live" && state !== "paused";
  element("forget").hidden = !hasToken();
  element("unlock").hidden = state !== "locked";
  element("warnings").hidden = state === "locked" || state === "disconnected";
  element("disconnected").hidden = state !== "disconnected";
  if (state !== "live") samples.interrupt();
  showView();
}

/**
 * Nothing is asked meanwhile, since the server counts wrong tokens against the whole address.
 * @param {string} complaint
 */
function lock(complaint) {
  setToken("");
  enter("locked");
  element("confirm", HTMLDialogElement).close();
  render(element("token-error"), complaint);
  token.focus();
}

/** @param {unknown} error */
function disconnect(error) {
  const last = samples.all.at(-1);
  const cause = last?.now.cluster?.draining ? "The node was draining, and has probably exited." : sentence(error);
  render(
    element("disconnected"),
    html("b", {}, cause),
    last && ` What you see is from ${moment(last.time)}.`,
    " The page keeps trying.",
  );
  enter("disconnected");
}

/** @type {Feed<Overview>} */
const overview = new Feed({
  load: () => get("overview"),
  show(answer) {
    if (state === "paused") return;
    const isBack = state !== "live";
    samples.add(answer);
    enter("live");
    if (isBack) setTimeout(tick, SECOND_SAMPLE_MS);
    // A tab in the background only gathers samples.
    if (document.hidden && !isBack) return;
    showOverview(samples.all);
    showNodes(answer.cluster);
    for (const feed of visibleFeeds()) void (isBack ? feed.refresh() : feed.tick());
  },
  fail(error) {
    if (error instanceof Failure && error.status === 401) lock(hasToken() ? "The server refuses that token." : "");
    else disconnect(error);
  },
  restMs: () => LEAST_SAMPLE_GAP_MS,
});

function tick() {
  if (state !== "locked" && state !== "paused") overview.tick();
}

function refreshVisible() {
  if (state === "live" || state === "paused") for (const feed of visibleFeeds()) void feed.refresh();
}

/**
 * The link that has led into a room gets the focus back.
 * @type {Element | null}
 */
let cameFrom = null;

function navigate() {
  const current = currentRoom();
  if (!element("home").hidden) cameFrom = document.activeElement;
  if (current) enterRoom(current.name);
  showView();
  const next = current ? element("room-name") : cameFrom;
  if (next instanceof HTMLElement) next.focus();
  refreshVisible();
}

element("unlock").onsubmit = (event) => {
  event.preventDefault();
  setToken(token.value.trim());
  token.value = "";
  enter("loading");
  void overview.refresh();
};
element("forget").onclick = () => {
  setToken("");
  // That also forgets all that the page has shown.
  location.reload();
};
element("pause").onclick = () => {
  enter(state === "paused" ? "live" : "paused");
  tick();
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  element("search").focus();
});
addEventListener("hashchange", navigate);
actions.addEventListener("done", () => {
  tick();
  refreshVisible();
  // A ban can be made from a room, where the list of bans is hidden.
  if (currentRoom()) void bans.refresh();
});
document.addEventListener("visibilitychange", tick);

enter("loading");
navigate();
tick();
setInterval(tick, TICK_MS);
