// When connections are made anew and given up, on a virtual clock.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Peer } from "../src/peer.js";
import { Route } from "../src/route.js";
import { ServerRoutes } from "../src/server_routes.js";
import { platform } from "../src/websocket.js";

let time = performance.now();
performance.now = () => time;

const DATAGRAM = new Uint8Array(1);
const ignore = () => undefined;

test("a route whose answers take two seconds is doubted only once", () => {
  const connections = [];
  const connect = (events) => connections.push(events) && { send: () => true, close: ignore };
  const route = new Route(connect, ignore, ignore);
  route.send(DATAGRAM, true);
  connections[0].opened();
  for (let second = 1; second <= 60; second++) {
    time += 1000;
    route.send(DATAGRAM, true);
    if (second % 3 === 0) connections[0].received(DATAGRAM);
  }
  assert.equal(connections.length, 2);
});

test("a server counts as refusing only if no node has ever been heard", () => {
  let socket;
  platform.WebSocket = function () {
    return (socket = { close: ignore });
  };
  const isRefusedAfterThreeTries = (routes) => {
    for (let attempt = 0; attempt < 3; attempt++, time += 1000) {
      routes.toWebSocket(null, DATAGRAM);
      socket.onclose();
    }
    return routes.isRefused;
  };
  const [newcomer, redirected] = [0, 1].map(() => new ServerRoutes({ websocket: "ws://home/" }, false, ignore));
  redirected.toWebSocket("ws://other/", DATAGRAM);
  socket.onmessage({ data: DATAGRAM.buffer });
  assert.deepEqual([newcomer, redirected].map(isRefusedAfterThreeTries), [true, false]);
});

test("an offerer that keeps starting anew cannot use up the page's peer connections", () => {
  let made = 0;
  globalThis.RTCPeerConnection = function () {
    throw new Error(`connection ${++made} goes no further`);
  };
  const peer = new Peer(false, { stunServers: () => [] });
  for (let attempt = 0; attempt < 300; attempt++, time += 2000) peer.take({ attempt, candidates: [] });
  assert.equal(made, 30);
});
