import { delayOf } from '../../context/timeout.js';

/**
 * Finds the turns that a broken event stream has left stuck. Nothing says what was in flight
 * (HTTP-20): mostly nothing, but perhaps the turn's answer, or a question that the agent now waits
 * on. Either leaves the session silent, so any later event shows that its turn goes on.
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

  stop(sessionId: string | undefined): void {
    if (this.timers.size === 0) return;
    clearTimeout(this.timers.get(sessionId));
    this.timers.delete(sessionId);
  }

  stopAll(): void {
    for (const sessionId of this.timers.keys()) this.stop(sessionId);
  }
}
