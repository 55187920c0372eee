/** A peer connection with one data channel, which carries datagrams as UDP would. */

import type { Endpoint } from "./address.js";
import { type Connection, type ConnectionEvents, MAX_BUFFERED } from "./route.js";
import type { Datagram } from "./bytes.js";

/** All that the other end's session description says. Everything else in it is fixed. */
export interface Credentials {
  ufrag: string;
  password: string;
  /** A SHA-256, as hexadecimal pairs with colons between. */
  fingerprint: string;
}

export const hasWebRtc = (): boolean => typeof RTCPeerConnection === "function";

function attribute(sdp: string | undefined, name: string): string {
  return new RegExp(`^a=${name}(\\S+)`, "m").exec(sdp ?? "")?.[1] ?? "";
}

export class DataChannel implements Connection {
  readonly #connection: RTCPeerConnection;
  readonly #channel: RTCDataChannel;
  #events: ConnectionEvents | null;

  /** It gives `null` if the browser will have no more connections. */
  static create(events: ConnectionEvents, stunServers: string[] = []): DataChannel | null {
    try {
      return new DataChannel(events, stunServers);
    } catch {
      return null;
    }
  }

  private constructor(events: ConnectionEvents, stunServers: string[]) {
    this.#events = events;
    this.#connection = new RTCPeerConnection({ iceServers: stunServers.map((urls) => ({ urls })) });
    this.#channel = this.#connection.createDataChannel("pinhole", {
      negotiated: true,
      id: 0,
      ordered: false,
      maxRetransmits: 0,
    });
    this.#channel.binaryType = "arraybuffer";
    this.#channel.onopen = () => this.#events?.opened();
    this.#channel.onclose = this.fail;
    this.#channel.onmessage = ({ data }: MessageEvent<unknown>) => {
      if (data instanceof ArrayBuffer) this.#events?.received(new Uint8Array(data));
    };
    this.#connection.onconnectionstatechange = () => {
      if (this.#connection.connectionState === "failed") this.fail();
    };
  }

  readonly fail = (): void => {
    const events = this.#events;
    this.close();
    events?.closed();
  };

  /** The listener gets each UDP address that the browser finds for this end. */
  onCandidate(listener: (candidate: Endpoint) => void): void {
    this.#connection.onicecandidate = ({ candidate }) => {
      const [, , protocol, , host, port] = candidate?.candidate.split(" ") ?? [];
      if (protocol?.toLowerCase() === "udp" && host) listener({ host, port: Number(port) });
    };
  }

  /** Makes this end's offer, or its answer if it has had one. */
  async describe(): Promise<Credentials> {
    await this.#connection.setLocalDescription();
    const sdp = this.#connection.localDescription?.sdp;
    return {
      ufrag: attribute(sdp, "ice-ufrag:"),
      password: attribute(sdp, "ice-pwd:"),
      fingerprint: attribute(sdp, "fingerprint:sha-256 "),
    };
  }

  /** The other end is a server, or another browser that has made the offer or the answer. */
  async accept(from: "server" | "offerer" | "answerer", { ufrag, password, fingerprint }: Credentials): Promise<void> {
    const lines = [
      "v=0",
      "o=- 1 1 IN IP4 0.0.0.0",
      "s=-",
      "t=0 0",
      ...(from === "server" ? ["a=ice-lite"] : []),
      "a=group:BUNDLE 0",
      "a=ice-options:trickle",
      "m=application 9 UDP/DTLS/SCTP webrtc-datachannel",
      "c=IN IP4 0.0.0.0",
      "a=mid:0",
      `a=ice-ufrag:${ufrag}`,
      `a=ice-pwd:${password}`,
      `a=fingerprint:sha-256 ${fingerprint}`,
      `a=setup:${{ server: "passive", offerer: "actpass", answerer: "active" }[from]}`,
      "a=sctp-port:5000",
    ];
    const type = from === "offerer" ? "offer" : "answer";
    await this.#connection.setRemoteDescription({ type, sdp: `${lines.join("\r\n")}\r\n` });
  }

  /** Those of lower rank are preferred. */
  addCandidate({ host, port }: Endpoint, rank: number): void {
    const candidate = ["candidate:" + String(rank), 1, "udp", 2_130_706_431 - 256 * rank, host, port, "typ", "host"];
    // A browser may refuse a name, and then tries the rest.
    this.#connection.addIceCandidate({ candidate: candidate.join(" "), sdpMid: "0" }).catch(() => undefined);
  }

  send(datagram: Datagram): boolean {
    if (this.#channel.readyState !== "open" || this.#channel.bufferedAmount >= MAX_BUFFERED) return false;
    try {
      this.#channel.send(datagram);
      return true;
    } catch {
      // It may have begun to close on another thread.
      return false;
    }
  }

  close(): void {
    this.#events = null;
    this.#connection.close();
  }
}
