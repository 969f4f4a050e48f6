import type { ClientCapabilities, Implementation } from '../protocol/types.js';

/** The longest delay that a timer can hold; a longer one would fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Whether the client sent a message or received it. */
export type WireDirection = 'sent' | 'received';

/** How an `AcpClient` introduces itself, how long it waits, and how much it holds. */
export interface AcpClientOptions {
  /** The name and version that the agent is told. */
  readonly clientInfo?: Implementation;
  /**
   * Laid deeply over the capabilities that follow from the handlers. Use it for what no handler
   * implies, such as `{ session: { notices: {} } }`; `false` or `null` withdraws one.
   */
  readonly capabilities?: ClientCapabilities;
  /**
   * How long the agent has to answer anything but a prompt or a login. `Infinity` waits for ever.
   * @defaultValue 60 s
   */
  readonly requestTimeoutMs?: number;
  /**
   * The most that one turn or replay may hold: its text, and the updates that have not been
   * iterated. Past it, that call fails. It also bounds the agent's unanswered calls.
   * @defaultValue 64 MiB
   */
  readonly maxBufferedBytes?: number;
  /**
   * Told of input that was skipped and of handlers that failed.
   * @defaultValue `console.warn`
   */
  readonly onWarning?: (message: string) => void;
  /** Sees the text of every message, in order. That text may hold secrets. */
  readonly trace?: (direction: WireDirection, text: string) => void;
}

/** The options with their defaults filled in. */
export interface ClientSettings extends AcpClientOptions {
  readonly requestTimeoutMs: number;
  readonly maxBufferedBytes: number;
  readonly onWarning: (message: string) => void;
  /** The timeout of calls that wait on a person or a model. */
  readonly unhurriedTimeoutMs?: number;
  /** Replaces the error of a failed call. */
  readonly explain?: (error: unknown) => unknown;
}

/** @throws RangeError if a limit is not a positive number. */
export function resolveSettings(options: AcpClientOptions): ClientSettings {
  const { requestTimeoutMs = 60_000, maxBufferedBytes = 64 * 1024 * 1024 } = options;
  for (const [name, value] of Object.entries({ requestTimeoutMs, maxBufferedBytes })) {
    if (typeof value !== 'number' || !(value > 0)) {
      throw new RangeError(`${name} must be a positive number, not ${String(value)}`);
    }
  }
  const warn = options.onWarning ?? ((message) => console.warn(`[AcpClient] ${message}`));
  const onWarning = (message: string): void => {
    try {
      warn(message);
    } catch {
      // Warnings are raised while reading, which must go on, and there is nobody left to tell.
    }
  };
  return { ...options, requestTimeoutMs, maxBufferedBytes, onWarning };
}

/** A timeout as a timer can take it: none, if it is too long for one. */
export function timerDelay(timeoutMs: number | undefined): number | undefined {
  return timeoutMs !== undefined && timeoutMs <= MAX_TIMER_MS ? timeoutMs : undefined;
}

/** What was thrown, in words. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
