/**
 * - `config`: a setting or an argument is wrong.
 * - `input`: a record or a file cannot be read.
 * - `held`: one table cannot go on; the others can.
 * - `conflict`: another process got there first.
 * - `transient`: an outage, or a lost race at the engine; the same call may work later.
 * - `engine`, `store`: a refusal that trying again will not change.
 * - `damaged`: a stored file does not match its checksum or format.
 */
export type ErrorKind = "config" | "input" | "held" | "conflict" | "transient" | "engine" | "store" | "damaged";

/** Every failure that a user can meet. `message` gives the place and the cause, `fix` the way to go on. */
export class StagemergeError extends Error {
  override readonly name = "StagemergeError";
  readonly kind: ErrorKind;
  readonly fix: string | undefined;

  constructor(kind: ErrorKind, message: string, options: { fix?: string; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.kind = kind;
    this.fix = options.fix;
  }
}

export function isKind(error: unknown, ...kinds: ErrorKind[]): error is StagemergeError {
  return error instanceof StagemergeError && kinds.includes(error.kind);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A trouble as people read it: the message, and below it the fix if there is one. */
export function withFix({ message, fix }: { message: string; fix?: string | null }): string {
  return fix ? `${message}\nFix: ${fix}` : message;
}

/** The `code` of a Node system error, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** The codes of a connection that failed or was lost, and may work later. */
export const SOCKET_ERRORS = /^E(CONN|PIPE|TIMEDOUT|HOSTUNREACH|NETUNREACH|AI_AGAIN)/;
