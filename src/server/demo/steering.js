/** Turns keys, a finger or the mouse into a direction. A drag works as a joystick from wherever it begins. */

import { element } from "./dom.js";

/** @import { Point } from "./rules.js" */

/** The drag that gives full thrust, in CSS pixels. */
const REACH = 40;

/** @type {(x: number, y: number) => Point} */
function limited(x, y) {
  const length = Math.max(1, Math.hypot(x, y));
  return { x: x / length, y: y / length };
}

/**
 * Listens until the signal. Gives a function that tells the present direction, which is no longer than 1.
 * @param {AbortSignal} signal
 * @returns {() => Point}
 */
export function steer(signal) {
  const [game, stick, knob] = [element("game"), element("stick"), element("knob")];
  /** @type {Set<string>} */
  const held = new Set();
  /** @type {{ pointer: number, start: Point, direction: Point } | null} */
  let drag = null;
  const endDrag = () => {
    drag = null;
    stick.hidden = true;
  };
  /** @type {<Name extends keyof WindowEventMap>(name: Name, listener: (event: WindowEventMap[Name]) => void) => void} */
  const on = (name, listener) => addEventListener(name, listener, { signal });

  on("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !/^(Arrow|Key[WASD]$)/.test(event.code)) return;
    held.add(event.code);
    event.preventDefault();
  });
  on("keyup", ({ code }) => held.delete(code));
  on("blur", () => held.clear());

  on("pointerdown", ({ target, button, pointerId, clientX: x, clientY: y }) => {
    if (drag || button !== 0 || (target instanceof Element && target.closest("header"))) return;
    game.setPointerCapture(pointerId);
    drag = { pointer: pointerId, start: { x, y }, direction: { x: 0, y: 0 } };
    Object.assign(stick.style, { left: `${x}px`, top: `${y}px` });
    knob.style.translate = "";
    stick.hidden = false;
  });
  on("pointermove", ({ pointerId, clientX, clientY }) => {
    if (pointerId !== drag?.pointer) return;
    drag.direction = limited((clientX - drag.start.x) / REACH, (clientY - drag.start.y) / REACH);
    knob.style.translate = `${drag.direction.x * REACH}px ${drag.direction.y * REACH}px`;
  });
  for (const name of /** @type {const} */ (["pointerup", "pointercancel"])) {
    on(name, ({ pointerId }) => pointerId === drag?.pointer && endDrag());
  }
  signal.addEventListener("abort", endDrag);

  /** @param {string[]} codes */
  const pressed = (...codes) => Number(codes.some((code) => held.has(code)));
  return () =>
    drag?.direction ??
    limited(
      pressed("ArrowRight", "KeyD") - pressed("ArrowLeft", "KeyA"),
      pressed("ArrowDown", "KeyS") - pressed("ArrowUp", "KeyW"),
    );
}
