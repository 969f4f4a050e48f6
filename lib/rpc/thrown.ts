import { isRecord } from './message.js';

/** The message of whatever was thrown. Unlike `String()`, it is safe for any value. */
export function messageOf(error: unknown): string {
  if (typeof error === 'string') return error;
  return isRecord(error) && typeof error.message === 'string'
    ? error.message
    : `A value of type ${typeof error} was thrown`;
}
