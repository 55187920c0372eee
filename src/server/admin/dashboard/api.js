/** Calling the admin routes. The token travels only in a header, and is kept only for this tab. */

const TOKEN_KEY = "pinhole-admin-token";

/** The server waits 5 s for a thread that is stuck, and 15 s for its disk. */
const READ_TIMEOUT_MS = 8_000;
const ACTION_TIMEOUT_MS = 25_000;

export class Failure extends Error {
  /**
   * @param {number} status 0 if no answer came from the server itself.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * A browser that is set to keep no data for sites throws at any use of its storage. The token then lasts until a reload.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let token = withStorage((storage) => storage.getItem(TOKEN_KEY)) ?? "";

export const hasToken = () => token !== "";

/** @param {string} text Empty to forget it. */
export function setToken(text) {
  token = text;
  withStorage((storage) => (text ? storage.setItem(TOKEN_KEY, text) : storage.removeItem(TOKEN_KEY)));
}

/**
 * Leaves out the parameters that have no value. `URLSearchParams` would write a space as a plus sign.
 * @param {Record<string, string | number | null | undefined>} parameters
 */
export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return given.map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`).join("&");
}

/**
 * @param {"GET" | "PUT" | "POST" | "DELETE"} method
 * @param {string} route Without its first slash.
 * @returns {Promise<{status: number, body: unknown}>}
 */
export async function call(method, route) {
  // A header is bytes, and the server has read its token as UTF-8.
  const bearer = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const signal = AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MS : ACTION_TIMEOUT_MS);
  let response, text;
  try {
    response = await fetch(route, {
      method,
      signal,
      redirect: "error",
      headers: token ? { authorization: bearer } : {},
    });
    text = await response.text();
  } catch {
    throw new Failure(0, "the server does not answer");
  }
  const { status, ok } = response;
  const body = response.headers.get("content-type") === "application/json" ? JSON.parse(text) : null;
  if (ok && (body || method !== "GET")) return { status, body };
  if (body?.error) throw new Failure(status, body.error);
  throw new Failure(0, `a proxy in front of the server answers with status ${status}`);
}

/**
 * @template Answer
 * @param {string} route
 */
export async function get(route) {
  return /** @type {Answer} */ ((await call("GET", route)).body);
}
