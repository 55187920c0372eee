/** A server's address as people write it. */

import { mistake } from "./error.js";

const DEFAULT_PORT = "7840";
const WEBRTC = /^webrtc:\/\/([^/]+)\/([\w-]{43})\/?$/i;

export interface Endpoint {
  /** An IP address without brackets, or a name. */
  host: string;
  port: number;
}

/** Where a server takes data channels. */
export interface WebRtcAddress extends Endpoint {
  /** The SHA-256 of its certificate, as base64url. */
  fingerprint: string;
}

export interface ServerAddress {
  websocket: string;
  webrtc: WebRtcAddress | null;
}

function parseUrl(text: string, typed: string): URL {
  if (URL.canParse(text)) return new URL(text);
  const forms = "host, host:port, a wss:// URL, or the webrtc:// string that the server prints";
  throw mistake("address", `${JSON.stringify(typed)} is not a server's address; write it as ${forms}`);
}

/** Reads `host` or `host:port`. */
export function parseEndpoint(text: string): Endpoint {
  const isBareIpv6 = text.indexOf(":") !== text.lastIndexOf(":") && !text.startsWith("[");
  const authority = isBareIpv6 ? `[${text}]` : text;
  // A URL leaves out the port 80, so the port is read from the text. A bare number is no host.
  const port = /:(\d+)\/?$/.exec(authority)?.[1] ?? DEFAULT_PORT;
  const isPlain = /^(?!\d+$)[^/?#@\s]+\/?$/.test(authority) && Number(port) > 0;
  const { hostname } = parseUrl(isPlain ? `http://${authority}` : "", text);
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) };
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return `${host.includes(":") ? `[${host}]` : host}:${String(port)}`;
}

export function parseWebRtc(text: string): WebRtcAddress | null {
  const [, endpoint, fingerprint] = WEBRTC.exec(text) ?? [];
  return endpoint && fingerprint ? { ...parseEndpoint(endpoint), fingerprint } : null;
}

/** A page from `https://` may open a plain WebSocket only to its own machine. */
export function secured(websocket: string): string {
  const url = new URL(websocket);
  const isOwn = /^(localhost|127\.[\d.]+|\[::1\])$/.test(url.hostname);
  if (typeof location === "object" && location.protocol === "https:" && !isOwn) {
    return websocket.replace(/^ws:/, "wss:");
  }
  return websocket;
}

function parseWebSocket(text: string): string {
  const isWeb = /^(ws|http)s?:\/\//i.test(text);
  const url = parseUrl(isWeb ? text.replace(/^http/i, "ws") : "", text);
  url.hash = "";
  return url.href;
}

export function parseServer(typed: string, websocket: string | undefined): ServerAddress {
  const text = typed.trim();
  const webrtc = parseWebRtc(text);
  const own =
    webrtc || !text.includes("://")
      ? secured(`ws://${formatEndpoint(webrtc ?? parseEndpoint(text))}/`)
      : parseWebSocket(text);
  return { websocket: websocket == null ? own : parseWebSocket(websocket.trim()), webrtc };
}
