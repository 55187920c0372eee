/** What one browser tells another through the room, so that a data channel can be opened between them. */

import type { Endpoint } from "./address.js";
import { decoder, encoder } from "./bytes.js";
import type { Credentials } from "./data_channel.js";

/** So many always fit a datagram. */
export const MAX_CANDIDATES = 8;

/** It is the sender's whole state, so any one of its repeats will do. */
export interface Description extends Credentials {
  /** The offerer's random name for this attempt, which the answer repeats. */
  attempt: number;
  candidates: Endpoint[];
}

export function encodeDescription(description: Description): Uint8Array {
  return encoder.encode(JSON.stringify(description));
}

/** Its parts go into a session description, so each must be exactly of its form. */
export function decodeDescription(bytes: Uint8Array): Description | null {
  const has = (value: unknown, form: RegExp): boolean => typeof value === "string" && form.test(value);
  try {
    const read = JSON.parse(decoder.decode(bytes)) as Description;
    const isValid =
      Number.isInteger(read.attempt) &&
      has(read.ufrag, /^[A-Za-z\d+/]{4,256}$/) &&
      has(read.password, /^[A-Za-z\d+/]{22,256}$/) &&
      has(read.fingerprint, /^[\dA-Fa-f]{2}(:[\dA-Fa-f]{2}){31}$/) &&
      read.candidates.length <= MAX_CANDIDATES &&
      read.candidates.every(({ host, port }) => has(host, /^[\w.:-]{2,64}$/) && port === (port & 0xffff) && port > 0);
    return isValid ? read : null;
  } catch {
    return null;
  }
}

/** A browser hides its address on the LAN behind such a name. No other device has one. */
export function isHiddenAddress(host: string): boolean {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\.local$/i.test(host);
}
