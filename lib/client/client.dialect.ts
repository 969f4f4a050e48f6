import type { RequestOptions } from '../rpc/outgoing-requests.js';

/**
 * Takes the outcome of a request. One of the two is called before the agent's next message is
 * read, so what it changes is in step with the wire.
 */
export interface Outcome {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/**
 * One protocol version's wire. The rest of the client speaks in version 1's names and types, and
 * a dialect translates them.
 */
export interface ClientDialect {
  readonly version: number;
  /** Returns a clean copy of outgoing params. @throws SchemaError */
  check(method: string, params: unknown): unknown;
  /** Sends checked params. For `session/prompt`, the outcome is that of the whole turn. */
  request(method: string, params: unknown, options: RequestOptions, outcome: Outcome): void;
  notify(method: string, params: unknown): void;
  /** Reads the params of a call from the agent. @throws SchemaError */
  readParams(method: string, params: unknown): unknown;
  /** Writes the answer to a call from the agent. @throws SchemaError */
  writeResult(method: string, result: unknown): unknown;
}
