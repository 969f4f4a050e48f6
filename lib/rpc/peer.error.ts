import { RpcCode, type ErrorObject } from './message.js';

/**
 * A call to the other side failed: it answered with an error or with nonsense, did not answer
 * in time, or went away.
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
    super(`${method} failed: ${error.message}`, options);
    this.code = error.code;
    this.data = error.data;
  }
}

/** The error for a call whose answer did not come in time. */
export function timedOut(method: string, timeoutMs: number | undefined): AcpPeerError {
  const message = `no answer within ${timeoutMs} ms`;
  return new AcpPeerError(method, { code: RpcCode.RequestCancelled, message });
}
