// One member of a room in a page, which notes all that happens to it.

import { join } from "../dist/pinhole-client.js";

export let room;
/** Each as its kind and the name of the member that it is about, if any. */
export const events = [];
/** By the sender's name. */
export const unreliable = {};
export const reliable = {};
/** For benchmarks: by its room's name, a sender in this page and the delays with which a receiver here has heard it. */
export const pairs = {};

const names = new Map();

export async function enter(server, options) {
  const began = performance.now();
  room = await join(server, options);
  for (const kind of ["join", "leave", "reset", "close"]) {
    room.on(kind, ({ id, name, reason, error }) => {
      if (name) names.set(id, name);
      events.push([kind, names.get(id), reason, error?.code].filter(Boolean).join(" "));
    });
  }
  room.on("message", ({ from, data, channel }) => {
    ((channel === null ? unreliable : reliable)[names.get(from)] ??= []).push(new TextDecoder().decode(data));
  });
  return { id: room.id, code: room.code, took: performance.now() - began };
}

export function paths() {
  return Object.fromEntries(room.members().map(({ name, path }) => [name, path]));
}

/** Acts 60 times a second, and resolves after `count` times. */
function repeat(action, count) {
  const began = performance.now();
  return new Promise((resolve) => {
    const step = (number) => {
      action(number);
      if (number + 1 < count) setTimeout(step, began + ((number + 1) * 1000) / 60 - performance.now(), number + 1);
      else resolve();
    };
    step(0);
  });
}

/** Broadcasts what `next` gives for each number. */
export function talk(next, count = Infinity) {
  return repeat((number) => room.broadcast(next(number)), count);
}

export async function enterPair(server, options) {
  const [sender, receiver, delays] = [await join(server, options), await join(server, options), []];
  receiver.on("message", ({ data }) => delays.push(performance.now() - new Float64Array(data.buffer)[0]));
  pairs[options.room] = { sender, delays, transports: () => [sender.transport, receiver.transport] };
}

/** Each message has 96 bytes. */
export function talkInPairs(count) {
  const stamped = () => new Float64Array(12).fill(performance.now());
  return repeat(() => Object.values(pairs).forEach(({ sender }) => sender.broadcast(stamped())), count);
}
