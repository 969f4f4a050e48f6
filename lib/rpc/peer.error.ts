import { excerpt } from './json.js';
import { isRecord, RpcCode, type ErrorObject } from './message.js';

const MAX_DETAILS = 300;

/**
 * A call to the other side failed: it answered with an error or with nonsense, did not answer
 * in time, or went away. The message names the call and the peer's reason.
 */
export class AcpPeerError extends Error {
  override readonly name: string = 'AcpPeerError';
  /** The peer's JSON-RPC error code; -32800 for a timeout, -32603 for any other local failure. */
  readonly code: number;
  /** The peer's `data`, if it sent any. */
  readonly data?: unknown;

  constructor(
    /** The method that was called. */
    readonly method: string,
    error: ErrorObject,
    options?: ErrorOptions,
  ) {
    super(`${method} failed: ${describe(error)}`, options);
    this.code = error.code;
    this.data = error.data;
  }
}

/** The error for a call whose answer did not come in time. */
export function timedOut(method: string, timeoutMs: number | undefined): AcpPeerError {
  const message = `no answer within ${timeoutMs} ms`;
  return new AcpPeerError(method, { code: RpcCode.RequestCancelled, message });
}

/** The official SDKs keep the message generic, and put the reason in `data` or `data.details`. */
function describe({ message, data }: ErrorObject): string {
  const details = isRecord(data) ? data.details : data;
  if (typeof details !== 'string' || message.includes(details)) return message;
  return `${message}: ${excerpt(details, MAX_DETAILS)}`;
}
