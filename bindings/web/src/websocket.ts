/** A WebSocket to a server. */

import { type Connection, type ConnectionEvents, MAX_BUFFERED } from "./route.js";

/** Node has no WebSocket of its own before version 22. */
export const platform: { WebSocket: typeof WebSocket } = { WebSocket: globalThis.WebSocket };

/** With `announced`, the server is asked where it takes data channels. */
export function connectWebSocket(
  address: string,
  events: ConnectionEvents,
  announced: ((text: string) => void) | null,
): Connection | null {
  const url = new URL(address);
  if (announced) url.search += `${url.search ? "&" : ""}webrtc`;
  let socket: WebSocket;
  try {
    socket = new platform.WebSocket(url);
  } catch {
    // A browser refuses some at once, such as a plain one from a secure page.
    queueMicrotask(() => {
      events.closed();
    });
    return { send: () => false, close: () => undefined };
  }
  socket.binaryType = "arraybuffer";
  // `onclose` follows. In Node an error without a listener would end the process.
  socket.onerror = () => undefined;
  socket.onopen = () => {
    events.opened();
  };
  socket.onclose = () => {
    events.closed();
  };
  socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
    if (typeof data === "string") announced?.(data);
    else events.received(new Uint8Array(data));
  };
  return {
    send(datagram) {
      const isTaken = socket.readyState === socket.OPEN && socket.bufferedAmount < MAX_BUFFERED;
      if (isTaken) socket.send(datagram);
      return isTaken;
    },
    close() {
      socket.onopen = socket.onclose = socket.onmessage = null;
      socket.close();
    },
  };
}
