/** The package in Node, which has no WebRTC and so plays by WebSocket. */

import { WebSocket } from "ws";

import { platform } from "./websocket.js";

platform.WebSocket = WebSocket as unknown as typeof platform.WebSocket;

export * from "./index.js";
