// One member of a room in a page, which notes all that happens to it.

import { join } from "../dist/pinhole-client.js";

export let room;
/** Each as its kind and the name of the member that it is about, if any. */
export const events = [];
/** By the sender's name. */
export const unreliable = {};
export const reliable = {};
/** Of unreliable messages that carry the time at which they were sent, in milliseconds. */
export const delays = [];

const names = new Map();
const clock = () => performance.timeOrigin + performance.now();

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
    const text = new TextDecoder().decode(data);
    if (text.startsWith("@")) delays.push(clock() - parseFloat(text.slice(1)));
    else ((channel === null ? unreliable : reliable)[names.get(from)] ??= []).push(text);
  });
  return { id: room.id, code: room.code, took: performance.now() - began };
}

export function paths() {
  return Object.fromEntries(room.members().map(({ name, path }) => [name, path]));
}

/** Broadcasts what `next` gives, 60 times a second. It resolves after `count` of those. */
export function talk(next, count = Infinity) {
  const began = performance.now();
  return new Promise((resolve) => {
    const step = (number) => {
      room.broadcast(next(number, clock()));
      if (number + 1 < count) setTimeout(step, began + ((number + 1) * 1000) / 60 - performance.now(), number + 1);
      else resolve();
    };
    step(0);
  });
}
