/** Runs a member: it connects the core to the network and to a timer, and passes its events on in order. */

import { type ServerAddress, formatEndpoint, parseServer } from "./address.js";
import { encoder, toLists } from "./bytes.js";
import { Core, type CoreEvent, type Output, type Reply, type Request } from "./core.js";
import { hasWebRtc } from "./data_channel.js";
import { type Described, PinholeError, mistake } from "./error.js";
import { Peers } from "./peers.js";
import { ServerRoutes } from "./server_routes.js";
import { Timer } from "./timer.js";
import type { JoinOptions } from "./types.js";

export type Purpose = "join" | "match" | "list";

/** The server is the one that any invitation names, and the rest is for stretching a secret. */
interface Prepared {
  server: string;
  websocket: string | null;
  salt: number[];
  iterations: number;
}

/** The browser does this off the page's thread. It has no such interface on a page from plain `http://`. */
async function stretch(secret: string | undefined, { salt, iterations }: Prepared): Promise<Uint8Array | undefined> {
  if (!secret || !("subtle" in crypto)) return undefined;
  const key = await crypto.subtle.importKey("raw", encoder.encode(secret), "PBKDF2", false, ["deriveBits"]);
  const parameters = { name: "PBKDF2", hash: "SHA-256", salt: new Uint8Array(salt), iterations };
  return new Uint8Array(await crypto.subtle.deriveBits(parameters, key, 256));
}

export class Session {
  /** It gets no event from within a call that the game has made. */
  onEvent: (event: CoreEvent) => void = () => undefined;
  /** It is called after each burst of events, and whenever the member may have taken a receipt. */
  onActivity: () => void = () => undefined;
  /** Throws until the member has joined. */
  invitation: () => string = () => "";

  readonly #core: Core;
  readonly #address: ServerAddress;
  readonly #routes: ServerRoutes;
  readonly #peers: Peers;
  readonly #timer = new Timer(() => {
    this.#input({ do: "advance" });
  });
  readonly #events: CoreEvent[] = [];
  #isDeliveryDue = false;
  #isClosed = false;
  #start: () => void = () => undefined;

  private constructor(core: Core, address: ServerAddress, usesWebRtc: boolean) {
    this.#core = core;
    this.#address = address;
    this.#routes = new ServerRoutes(address, usesWebRtc, this.#input.bind(this));
    this.#peers = new Peers(this.#input.bind(this), () => this.#routes.stunServers());
  }

  /** Checks the options and does the slow work. Nothing is sent before `start`. */
  static async prepare(server: string, purpose: Purpose, options: JoinOptions): Promise<Session> {
    if (typeof server !== "string") throw mistake("address", "the first argument is the server's address, as a string");
    const usesWebRtc = options.webrtc !== false && hasWebRtc();
    const core = await Core.create();
    const { password, secret } = options;
    const { value, error } = core.call({
      do: "prepare",
      server,
      purpose,
      options: {
        ...options,
        // The core leaves this to the browser, which has the tables.
        password: typeof password === "string" ? password.normalize("NFKC") : password,
        properties: toLists(options.properties),
        relayOnly: options.relayOnly === true || !usesWebRtc,
        secret: undefined,
        signal: undefined,
      },
    }).reply;
    if (error) throw new PinholeError(error);
    const prepared = value as Prepared;
    const websocket = options.websocket ?? prepared.websocket ?? undefined;
    const address = parseServer(prepared.server, websocket);
    // Only a page takes the URL of a page for that of a WebSocket.
    const [forGuests, websocketForGuests] = [prepared.server, websocket].map((it) =>
      it?.trim().replace(/^http(?=s?:\/\/)/i, "ws"),
    );
    const session = new Session(core, address, usesWebRtc);
    session.invitation = () =>
      session.call({ do: "invitation", server: forGuests, websocket: websocketForGuests }) as string;
    const key = await stretch(secret, prepared);
    session.#start = () => session.call({ do: "start", secret, websocketFirst: !usesWebRtc || !address.webrtc }, key);
    return session;
  }

  start(): void {
    this.#start();
  }

  /** Throws if the member refuses. */
  call(request: Request, data?: Uint8Array): unknown {
    const { value, error } = this.#exchange(request, data);
    if (error) throw new PinholeError(error);
    return value;
  }

  /** For what the network or the timer brings. */
  #input(request: Request, data?: Uint8Array): unknown {
    if (this.#isClosed) return null;
    const { value } = this.#exchange(request, data);
    if (this.#routes.isRefused) this.#end({ code: "no_answer", message: "", temporary: true });
    this.#scheduleDelivery();
    return value;
  }

  #exchange(request: Request, data?: Uint8Array): Reply {
    let reply: Reply, outputs: Output[];
    try {
      ({ reply, outputs } = this.#core.call(request, data));
    } catch (cause) {
      if (!(cause instanceof WebAssembly.RuntimeError)) throw cause;
      const error = {
        code: "internal",
        message: `the client has failed (${cause.message}); join again`,
        temporary: true,
      };
      this.#end(error);
      return { error, wait: null };
    }
    if (this.#isClosed) return reply;
    if (reply.wait !== null) this.#timer.set(reply.wait);
    // The last event comes before the last datagrams, which must still leave.
    let last: Described | null | undefined;
    // A page that is closing cannot repeat what is lost, so it sends copies.
    const copies = request.do === "closing" ? outputs.filter((output) => output.kind === "to_server") : [];
    for (const output of [...outputs, ...copies, ...copies]) {
      if (output.kind === "to_server") this.#routes.toDataChannel(output.address, output.data);
      else if (output.kind === "to_websocket") this.#routes.toWebSocket(output.url, output.data);
      else if (!("fields" in output)) this.#peers[output.kind === "to_peer" ? "send" : "take"](output.id, output.data);
      else if (output.kind === "close") last = output.fields.error;
      else {
        this.#peers.observe(output);
        this.#events.push(output);
        this.#scheduleDelivery();
      }
    }
    if (last !== undefined) this.#end(last);
    return reply;
  }

  #scheduleDelivery(): void {
    if (this.#isDeliveryDue) return;
    this.#isDeliveryDue = true;
    queueMicrotask(() => {
      this.#isDeliveryDue = false;
      for (const event of this.#events.splice(0)) this.onEvent(event);
      this.onActivity();
    });
  }

  #end(error: Described | null): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#timer.cancel();
    this.#routes.close();
    this.#peers.close();
    const explained = error?.code === "no_answer" ? { ...error, message: this.#whyNoAnswer() } : error;
    this.#events.push({ kind: "close", fields: { error: explained }, data: new Uint8Array() });
    this.#scheduleDelivery();
  }

  /** A browser does not tell a page why a connection has failed. */
  #whyNoAnswer(): string {
    const { webrtc, websocket } = this.#address;
    const checks = "check the address and that `pinhole serve` runs there";
    if (webrtc)
      return `no answer from ${formatEndpoint(webrtc)}; ${checks}, and that the whole webrtc:// string is that server's`;
    const certificate = ", and that it has a certificate for that name, or else use its webrtc:// string";
    return `no answer from ${websocket}; ${checks}${websocket.startsWith("wss:") ? certificate : ""}`;
  }

  drops(): Record<string, number> {
    const own = Object.entries({ stream_backlog: this.#routes.dropped, malformed_description: this.#peers.malformed });
    return { ...(this.call({ do: "drops" }) as object), ...Object.fromEntries(own.filter(([, count]) => count > 0)) };
  }
}
