/** The dialog that every action goes through, and the line that tells its outcome. */

import { Failure } from "./api.js";
import { element, render } from "./dom.js";
import { sentence } from "./format.js";
import { name } from "./names.js";

/** @import { Child } from "./dom.js" */

const OUTCOME_SHOWN_MS = 8_000;

/** It has the event `done` after each action that was sent, since even one that failed may have changed something. */
export const actions = new EventTarget();

const dialog = element("confirm", HTMLDialogElement);
const form = element("confirm-form", HTMLFormElement);
const proceed = element("proceed");

let hiding = 0;

/** @param {Child[]} outcome */
function announce(outcome) {
  render(element("outcome"), ...outcome);
  clearTimeout(hiding);
  hiding = setTimeout(() => render(element("outcome")), OUTCOME_SHOWN_MS);
}

/**
 * @param {object} action
 * @param {Child[]} action.question
 * @param {string} action.consequence
 * @param {string} action.verb
 * @param {boolean} [action.hasDuration]
 * @param {(duration: string) => Promise<Child[]>} action.run Gives the outcome in words.
 */
export function confirm({ question, consequence, verb, hasDuration, run }) {
  render(element("question"), ...question);
  render(element("consequence"), consequence);
  render(element("confirm-error"));
  render(proceed, verb);
  element("duration-field").hidden = !hasDuration;
  form.reset();
  proceed.ariaDisabled = "false";

  /** @param {SubmitEvent} event */
  const submit = async (event) => {
    event.preventDefault();
    if (proceed.ariaDisabled === "true") return;
    proceed.ariaDisabled = "true";
    // The dialog may have been closed while the server worked, and opened for another action.
    const isStillAsked = () => dialog.open && form.onsubmit === submit;
    try {
      announce(await run(element("duration", HTMLSelectElement).value));
      if (isStillAsked()) dialog.close();
    } catch (error) {
      const doubt = error instanceof Failure && error.status === 0 && " It may have been done all the same.";
      if (isStillAsked()) {
        render(element("confirm-error"), name(sentence(error)), doubt);
        proceed.ariaDisabled = "false";
      } else {
        announce([`${verb} has failed. `, name(sentence(error)), doubt]);
      }
    }
    actions.dispatchEvent(new Event("done"));
  };
  form.onsubmit = submit;
  dialog.showModal();
  // So that a key which is pressed twice does no harm.
  element("cancel").focus();
}

element("cancel").onclick = () => dialog.close();
