import { mistake } from "./error.js";
import type { Bytes, Keyed } from "./types.js";

/** Bytes that the browser's own interfaces take. */
export type Datagram = Uint8Array<ArrayBuffer>;

export const encoder = new TextEncoder();
export const decoder = new TextDecoder();

export function toBytes(data: Bytes): Uint8Array {
  if (typeof data === "string") return encoder.encode(data);
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw mistake("options", "data must be a string, an ArrayBuffer or a view of one, such as a Uint8Array");
}

export function fromBase64(text: string): Datagram {
  const letters = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return bytes;
}

export function entriesOf<T>(values: Keyed<T>): [string, T][] {
  return values instanceof Map ? [...(values as Map<string, T>)] : Object.entries(values as Record<string, T>);
}

/** The values of properties as JSON can hold them. */
export function toLists(values: Keyed<Bytes | null> | undefined): object | undefined {
  const list = (value: Bytes | null): number[] | null => (value === null ? null : [...toBytes(value)]);
  return values && Object.fromEntries(entriesOf(values).map(([key, value]) => [key, list(value)]));
}
