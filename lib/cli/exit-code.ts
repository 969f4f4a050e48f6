import { constants } from 'node:os';

export const ExitCode = {
  Done: 0,
  Failed: 1,
  Usage: 2,
  /** The agent refused, reached a limit, or cancelled the turn itself. */
  Stopped: 3,
} as const;

/** What a shell reports for a program that this signal ended. */
export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** Resolves with the exit code for the first signal that asks the process to end. */
export function signalled(): Promise<number> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.once(signal, () => resolve(exitCodeOf(signal)));
    }
  });
}
