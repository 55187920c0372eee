/** The data channels to the other browsers in the room. */

import { formatEndpoint } from "./address.js";
import type { Datagram } from "./bytes.js";
import type { CoreEvent, Request } from "./core.js";
import { decodeDescription, encodeDescription } from "./description.js";
import { Peer } from "./peer.js";
import type { MemberId } from "./types.js";

/** Each costs the browser several sockets and a handshake. Further members stay relayed. */
const MAX_PEERS = 32;

export class Peers {
  malformed = 0;

  readonly #call: (request: Request, data?: Uint8Array) => unknown;
  readonly #stunServers: () => string[];
  readonly #peers = new Map<MemberId, Peer>();
  #own: MemberId | null = null;

  constructor(call: (request: Request, data?: Uint8Array) => unknown, stunServers: () => string[]) {
    this.#call = call;
    this.#stunServers = stunServers;
  }

  /** The member sends to, and passes on the descriptions of, only those with whom a direct path is allowed. */
  #peer(id: MemberId): Peer | undefined {
    if (!this.#peers.has(id) && this.#own !== null && this.#peers.size < MAX_PEERS) {
      const peer = new Peer(this.#own < id, {
        stunServers: this.#stunServers,
        mayProbe: (candidate) => this.#call({ do: "may_probe", id, address: formatEndpoint(candidate) }) === true,
        negotiate: (description) => this.#call({ do: "negotiate", id }, encodeDescription(description)),
        opened: () => this.#call({ do: "opened", id }),
        received: (datagram) => this.#call({ do: "from_peer", id }, datagram),
      });
      this.#peers.set(id, peer);
    }
    return this.#peers.get(id);
  }

  send(id: MemberId, datagram: Datagram): void {
    this.#peer(id)?.send(datagram);
  }

  take(id: MemberId, bytes: Uint8Array): void {
    const description = decodeDescription(bytes);
    if (description) this.#peer(id)?.take(description);
    else this.malformed++;
  }

  observe(event: CoreEvent): void {
    if (event.kind === "joined") this.#own = event.fields.id;
    if (event.kind === "leave" || event.kind === "reset") {
      this.#peers.get(event.fields.id)?.close();
      this.#peers.delete(event.fields.id);
    }
    if (event.kind === "back") this.#peers.get(event.fields.id)?.hurry();
    if (event.kind === "server") for (const peer of this.#peers.values()) peer.hurry();
  }

  close(): void {
    for (const peer of this.#peers.values()) peer.close();
    this.#peers.clear();
  }
}
