/** The WebSockets and data channels to the server, and to the other nodes of its cluster. */

import { type Endpoint, type ServerAddress, formatEndpoint, parseEndpoint, parseWebRtc, secured } from "./address.js";
import { type Datagram, fromBase64 } from "./bytes.js";
import { now } from "./clock.js";
import type { Request } from "./core.js";
import { DataChannel } from "./data_channel.js";
import { type Connect, type Connection, type ConnectionEvents, Route } from "./route.js";
import { connectWebSocket } from "./websocket.js";

/** More than a member goes through in the time that a route takes to fall idle. */
const MAX_ROUTES = 24;
const MAX_ENDPOINTS = 6;

/** A sound link is heard from at least every 4 s. Milliseconds. */
const QUIET = 5000;

/** The server reads the page's ICE password from the user name that begins with this, so it needs no signalling. */
const UFRAG_PREFIX = "pinhole1+";

export class ServerRoutes {
  dropped = 0;

  readonly #address: ServerAddress;
  readonly #usesWebRtc: boolean;
  readonly #receive: (request: Request, datagram: Datagram) => void;
  readonly #routes = new Map<string, Route>();
  /** All nodes have the same. */
  #fingerprint: string | undefined;
  /** Where the server as the page has named it takes data channels. */
  #home: Endpoint[];
  /** Likewise for each route's node, by the route's key. */
  readonly #endpoints = new Map<string, Endpoint[]>();
  #hasHeard = false;

  constructor(address: ServerAddress, usesWebRtc: boolean, receive: (request: Request, datagram: Datagram) => void) {
    this.#address = address;
    this.#usesWebRtc = usesWebRtc;
    this.#receive = receive;
    this.#fingerprint = address.webrtc?.fingerprint;
    this.#home = address.webrtc ? [address.webrtc] : [];
  }

  /** Whether the only way to the server has been tried a few times, and has never worked. */
  get isRefused(): boolean {
    if (this.#hasHeard) return false;
    const route = this.#routes.get("websocket ");
    const hasOtherWay = this.#usesWebRtc && this.#fingerprint !== undefined;
    return !hasOtherWay && route !== undefined && route.attempts >= 3 && route.isClosed;
  }

  /** Those of the node that was last heard, since only a node with this member's link answers. */
  stunServers(): string[] {
    const [latest] = [...this.#routes].sort(([, one], [, other]) => other.heardAt - one.heardAt);
    const endpoints = (latest && this.#endpoints.get(latest[0])) ?? this.#home;
    return endpoints.map((endpoint) => `stun:${formatEndpoint(endpoint)}`);
  }

  toWebSocket(node: string | null, datagram: Datagram): void {
    const key = `websocket ${node ?? ""}`;
    const connect: Connect = (events) => {
      if (node !== null && !URL.canParse(node)) return null;
      const url = node === null ? this.#address.websocket : secured(node);
      const announced = (text: string): void => {
        this.#announced(node === null ? null : key, url, text);
      };
      return connectWebSocket(url, events, this.#usesWebRtc ? announced : null);
    };
    this.#send(key, connect, { do: "from_websocket" }, datagram);
  }

  toDataChannel(node: string | null, datagram: Datagram): void {
    if (!this.#usesWebRtc) return;
    const key = `webrtc ${node ?? ""}`;
    const connect: Connect = (events) => {
      if (node === null) return this.#connectDataChannel(this.#home, events);
      const endpoints = [parseEndpoint(node)];
      this.#endpoints.set(key, endpoints);
      return this.#connectDataChannel(endpoints, events);
    };
    this.#send(key, connect, { do: "from_server", address: node }, datagram);
  }

  #send(key: string, connect: Connect, arrival: Request, datagram: Datagram): void {
    let route = this.#routes.get(key);
    if (!route && this.#routes.size < MAX_ROUTES) {
      const receive = (received: Datagram): void => {
        this.#hasHeard = true;
        this.#receive(arrival, received);
      };
      route = new Route(connect, receive, () => this.dropped++);
      this.#routes.set(key, route);
    }
    let isUrgent = true;
    for (const [otherKey, other] of this.#routes) {
      if (other === route) continue;
      if (other.isIdle) {
        other.close();
        this.#routes.delete(otherKey);
        this.#endpoints.delete(otherKey);
      }
      // Only a return from the WebSocket to WebRTC can wait.
      isUrgent &&= key.startsWith("websocket") || now() > other.heardAt + QUIET;
    }
    if (route) route.send(datagram, isUrgent);
    else this.dropped++;
  }

  /** A WebSocket has said where its node takes data channels. Behind a NAT a server may not know, so its name is tried too. */
  #announced(nodeKey: string | null, url: string, text: string): void {
    const addresses = text
      .split(" ")
      .slice(0, MAX_ENDPOINTS)
      .flatMap((one) => parseWebRtc(one) ?? []);
    const [first] = addresses;
    this.#fingerprint = this.#address.webrtc?.fingerprint ?? first?.fingerprint;
    if (!first) return;
    const named = { ...parseEndpoint(new URL(url).hostname), port: first.port };
    const given = nodeKey === null && this.#address.webrtc ? [this.#address.webrtc] : [];
    const known = addresses.filter((one) => one.host !== "0.0.0.0");
    const endpoints = [...new Map([...given, ...known, named].map((one) => [formatEndpoint(one), one])).values()];
    if (nodeKey !== null) {
      this.#endpoints.set(nodeKey, endpoints);
      return;
    }
    this.#home = endpoints;
    const route = this.#routes.get("webrtc ");
    if (route?.isClosed) route.open(true);
  }

  #connectDataChannel(endpoints: Endpoint[], events: ConnectionEvents): Connection | null {
    if (this.#fingerprint === undefined || endpoints.length === 0) return null;
    const fingerprint = Array.from(fromBase64(this.#fingerprint), (byte) => byte.toString(16).padStart(2, "0"));
    const channel = DataChannel.create(events);
    channel
      ?.describe()
      .then(async ({ password }) => {
        const ufrag = UFRAG_PREFIX + password;
        await channel.accept("server", { ufrag, password: ufrag, fingerprint: fingerprint.join(":").toUpperCase() });
        endpoints.forEach((endpoint, rank) => {
          channel.addCandidate(endpoint, rank);
        });
      })
      .catch(channel.fail);
    return channel;
  }

  close(): void {
    for (const route of this.#routes.values()) route.close();
    this.#routes.clear();
  }
}
