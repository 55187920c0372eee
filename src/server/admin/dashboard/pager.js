/** Going through a long list a page at a time. */

import { element, html, render } from "./dom.js";
import { count } from "./format.js";

export class Pager {
  offset = 0;
  #element;
  #onTurn;

  /**
   * @param {string} id
   * @param {number} size
   * @param {() => void} onTurn
   */
  constructor(id, size, onTurn) {
    this.#element = element(id);
    this.size = size;
    this.#onTurn = onTurn;
  }

  /**
   * Says whether the page still exists. If the list has shrunk to end before it, this turns to the last one.
   * @param {number} total
   */
  show(total) {
    const { offset, size } = this;
    const last = size * Math.max(0, Math.ceil(total / size) - 1);
    /** @param {number} to */
    const turn = (to) => {
      this.offset = to;
      this.#onTurn();
    };
    if (offset > last) {
      turn(last);
      return false;
    }
    /** @type {(text: string, to: number) => Node} */
    const step = (text, to) =>
      // A disabled button would drop the keyboard's focus.
      html("button", { type: "button", "aria-disabled": String(to === offset), onclick: () => turn(to) }, text);
    this.#element.hidden = last === 0;
    render(
      this.#element,
      html("span", {}, `${count(offset + 1)}–${count(Math.min(total, offset + size))} of ${count(total)}`),
      step("First", 0),
      step("Previous", Math.max(0, offset - size)),
      step("Next", Math.min(last, offset + size)),
      step("Last", last),
    );
    return true;
  }
}
