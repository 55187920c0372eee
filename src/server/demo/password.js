/** The menu's field for the server's password, which shows only once the server has asked for one. */

import { element, input } from "./dom.js";
import { PinholeError } from "./pinhole-client.js";

/**
 * Shows the field if this error is about the password, and says whether it is.
 * @param {unknown} error
 */
export function askForPassword(error) {
  const code = error instanceof PinholeError ? error.code : "";
  if (!["password_needed", "wrong_password", "server_has_no_password"].includes(code)) return false;
  // Each further try of a wrong one would count as another guess.
  if (code !== "password_needed") input("password").value = "";
  if (code === "wrong_password") element("password-label").textContent = "That password is wrong. Try again";
  element("by-password").hidden = false;
  input("password").focus();
  return true;
}

/** @param {() => void} listener */
export function onPassword(listener) {
  element("by-password").onsubmit = (event) => {
    event.preventDefault();
    element("password-label").textContent = "The server's password";
    listener();
  };
}
