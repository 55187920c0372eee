// Runs a real browser for a test in `tests/web`: `node drive.js chromium|firefox`.
//
// Each line of the input is a JSON string with the body of an async function, which can use `browser`, `page` and `origins`.
// Its result is printed as a line of JSON. The folder above this one is served on loopback, over both HTTP and HTTPS.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";

import puppeteer from "puppeteer-core";

const kind = process.argv[2];
const find = (...names) => execFileSync("sh", ["-c", names.map((name) => `command -v ${name}`).join(" || ")]);

async function serve(request, response) {
  const { pathname } = new URL(request.url, "http://localhost");
  const body = await readFile(new URL(`..${pathname}`, import.meta.url)).catch(() => "");
  response.writeHead(200, { "content-type": pathname.endsWith(".js") ? "text/javascript" : "text/html" }).end(body);
}

const selfSigned = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=page -keyout - -out -";
const pem = execFileSync("openssl", selfSigned.split(" "), { stdio: ["ignore", "pipe", "ignore"] });
const servers = { http: http.createServer(serve), https: https.createServer({ key: pem, cert: pem }, serve) };
const origins = {};
for (const [scheme, server] of Object.entries(servers)) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  origins[scheme] = `${scheme}://127.0.0.1:${server.address().port}`;
}

const chromium = {
  // With a pipe it ends when this process does, however that ends.
  pipe: true,
  args: ["--disable-gpu", ...(process.getuid() === 0 ? ["--no-sandbox"] : [])],
  // Hidden tabs are to be slowed as they are for players.
  ignoreDefaultArgs: [
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
  ],
};
const browser = await puppeteer.launch({
  browser: kind === "firefox" ? "firefox" : "chrome",
  executablePath: String(kind === "firefox" ? find("firefox-esr", "firefox") : find("chromium")).trim(),
  acceptInsecureCerts: true,
  timeout: 120_000,
  ...(kind === "firefox" ? {} : chromium),
});
const page = await browser.newPage();
page.on("console", (message) => console.error(message.text()));
const errors = [];
// Firefox reports a WebSocket that fails as an error of the page, although no script could catch it.
page.on("pageerror", (error) => /connection to .*wss?:/.test(error) || errors.push(String(error)));

const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const reply = await new AsyncFunction("browser", "page", "origins", JSON.parse(line))(browser, page, origins).then(
    (value) => (errors.length > 0 ? { error: `uncaught in the page: ${errors.splice(0)}` } : { value }),
    (error) => ({ error: String(error.stack) }),
  );
  console.log(JSON.stringify(reply));
}
await browser.close();
process.exit();
