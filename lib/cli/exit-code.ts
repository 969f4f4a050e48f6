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
