/** One instance of the member's WebAssembly module, whose side is in the folder `core`. */

import compressed from "pinhole:wasm";
import xz from "xz-decompress";

import { type Datagram, decoder, encoder, fromBase64 } from "./bytes.js";
import { now } from "./clock.js";
import type { Described } from "./error.js";
import type { ListedRoom, MemberId, RoomEvents } from "./types.js";

export type Pairs = [string, number[]][];

/** The events that reach the game as they are. */
type Plain = Omit<RoomEvents, "message" | "property" | "close">;

interface Fields extends Plain {
  message: Omit<RoomEvents["message"], "data">;
  property: { member: MemberId | null; key: string; value: number[] | null };
  close: { error: Described | null };
  joined: { id: MemberId; name: string; code: string | null };
  changed: { change: number; error: Described | null };
  rooms: { rooms: (Omit<ListedRoom, "properties"> & { properties: Pairs })[]; total: number };
}

export type CoreEvent = { [Kind in keyof Fields]: { kind: Kind; fields: Fields[Kind]; data: Datagram } }[keyof Fields];

/** `null` stands for the server as the page has named it, and anything else for a node of its cluster. */
export type Output =
  | CoreEvent
  | { kind: "to_websocket"; url: string | null; data: Datagram }
  | { kind: "to_server"; address: string | null; data: Datagram }
  | { kind: "to_peer" | "negotiation"; id: MemberId; data: Datagram };

export interface Reply {
  value?: unknown;
  error?: Described;
  /** Milliseconds until the member is next due, or `null` if it never is. */
  wait: number | null;
}

export interface Request extends Record<string, unknown> {
  do: string;
}

interface Exports {
  memory: WebAssembly.Memory;
  reserve(length: number): number;
  call(textLength: number): void;
}

/** WASI's answer for a call that the page does not have. The module makes those only to print a panic. */
const NOT_SUPPORTED = 52;

let compiled: Promise<WebAssembly.Module> | undefined;

async function compile(): Promise<WebAssembly.Module> {
  const stream = new xz.XzReadableStream(new Blob([fromBase64(compressed)]).stream());
  return WebAssembly.compile(await new Response(stream).arrayBuffer());
}

export class Core {
  #exports!: Exports;
  #outputs: unknown[] = [];

  static async create(): Promise<Core> {
    const module = await (compiled ??= compile());
    const core = new Core();
    const wasi: WebAssembly.ModuleImports = {};
    for (const { name } of WebAssembly.Module.imports(module)) wasi[name] = () => NOT_SUPPORTED;
    wasi["clock_time_get"] = (_clock: number, _precision: bigint, at: number): number => {
      // The member subtracts times of up to some seconds from the clock, which must not go below 0.
      const nanoseconds = BigInt(Math.round(now() * 1000)) * 1000n + 10n ** 15n;
      new DataView(core.#exports.memory.buffer).setBigUint64(at, nanoseconds, true);
      return 0;
    };
    wasi["random_get"] = (at: number, length: number): number => {
      crypto.getRandomValues(core.#view(at, length));
      return 0;
    };
    const output = (text: number, textLength: number, data: number, dataLength: number): void => {
      const parsed = JSON.parse(decoder.decode(core.#view(text, textLength))) as object;
      core.#outputs.push(Object.assign(parsed, { data: core.#view(data, dataLength).slice() }));
    };
    const instance = await WebAssembly.instantiate(module, { page: { output }, wasi_snapshot_preview1: wasi });
    core.#exports = instance.exports as unknown as Exports;
    return core;
  }

  /** It is valid only until the memory next grows. */
  #view(at: number, length: number): Datagram {
    return new Uint8Array(this.#exports.memory.buffer, at >>> 0, length);
  }

  call(request: Request, data: Uint8Array = new Uint8Array()): { reply: Reply; outputs: Output[] } {
    const text = encoder.encode(JSON.stringify(request));
    const length = text.length + data.length;
    const input = this.#view(this.#exports.reserve(length), length);
    input.set(text);
    input.set(data, text.length);
    this.#outputs = [];
    this.#exports.call(text.length);
    return { reply: this.#outputs.pop() as Reply, outputs: this.#outputs as Output[] };
  }
}
