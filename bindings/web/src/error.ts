/** An error as the member describes it. */
export interface Described {
  code: string;
  message: string;
  temporary: boolean;
}

/** Why a call has failed or a membership has ended. Its `message` is a sentence that names the cause. */
export class PinholeError extends Error {
  override readonly name = "PinholeError";
  /** A name that will not change, such as `"no_such_room"`, `"room_full"` or `"no_answer"`. */
  readonly code: string;
  /** Whether trying again later may work. */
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
