import { delayOf } from '../../context/timeout.js';
import { isRecord } from '../../rpc/message.js';

/** Updates that a session also sends between its turns. */
const BETWEEN_TURNS: unknown[] = [
  'available_commands_update',
  'config_option_update',
  'current_mode_update',
  'session_info_update',
];

/**
 * Finds the turns that a broken event stream has left stuck. Nothing says what was in flight
 * (HTTP-20): mostly nothing, but perhaps the turn's answer, or a question that the agent now waits
 * on. Either leaves the turn silent, so any later work of the agent's shows that it goes on.
 */
export class SilenceWatch {
  /** At most one for each open session. */
  private readonly timers = new Map<string | undefined, ReturnType<typeof setTimeout>>();

  constructor(
    private readonly limitMs: number,
    private readonly onSilent: (sessionId: string) => void,
  ) {}

  /** A stream that breaks again and again does not put the verdict off. */
  start(sessionId: string): void {
    if (this.timers.has(sessionId) || delayOf(this.limitMs) === undefined) return;
    const onTimeout = (): void => {
      this.timers.delete(sessionId);
      this.onSilent(sessionId);
    };
    this.timers.set(sessionId, setTimeout(onTimeout, this.limitMs));
  }

  /** Notes a call of the agent's, with the update that it carries, if any. */
  heard(sessionId: string | undefined, update: unknown): void {
    if (this.timers.size === 0) return;
    if (!isRecord(update) || !BETWEEN_TURNS.includes(update.sessionUpdate)) this.stop(sessionId);
  }

  stop(sessionId: string | undefined): void {
    clearTimeout(this.timers.get(sessionId));
    this.timers.delete(sessionId);
  }

  stopAll(): void {
    for (const sessionId of this.timers.keys()) this.stop(sessionId);
  }
}
