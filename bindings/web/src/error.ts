import type * as api from "./types.js";

/** An error as the member describes it. */
export interface Described {
  code: string;
  message: string;
  temporary: boolean;
}

/** Why a call has failed or a membership has ended. */
export class PinholeError extends Error implements api.PinholeError {
  override readonly name = "PinholeError";
  readonly code: string;
  readonly temporary: boolean;

  constructor({ code, message, temporary }: Described) {
    super(`${message.charAt(0).toUpperCase()}${message.slice(1)}.`);
    this.code = code;
    this.temporary = temporary;
  }
}

export function mistake(code: string, message: string): PinholeError {
  return new PinholeError({ code, message, temporary: false });
}
