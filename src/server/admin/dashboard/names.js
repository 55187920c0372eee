/** Showing texts that strangers have chosen, so that none can hide, pass for another or turn its neighbours around. */

import { html } from "./dom.js";

/**
 * Characters that show nothing or steer the direction of writing, blanks other than the space, and spaces that are easy to
 * overlook. The joiner and the selector inside an emoji are left alone.
 */
const UNSEEN =
  /((?!(?<=\p{Extended_Pictographic})\ufe0f|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d\p{Extended_Pictographic})[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}\u2800]|[^\S ]|^ | $|(?<= ) )/u;

/** @param {string} character */
const spelled = (character) => `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

/**
 * Splitting puts each such character at an odd place.
 * @param {string} text
 */
export function name(text) {
  const parts = text.split(UNSEEN);
  return html("bdi", {}, ...parts.map((part, n) => (n % 2 ? html("span", { class: "unseen" }, spelled(part)) : part)));
}

/**
 * The same for a label, which cannot hold elements.
 * @param {string} text
 */
export function plainName(text) {
  const parts = text.split(UNSEEN).map((part, n) => (n % 2 ? `<${spelled(part)}>` : part));
  return parts.join("");
}
