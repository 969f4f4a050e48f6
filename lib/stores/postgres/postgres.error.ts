import { StoreFormatError } from '../store.format.js';

/** Names the store in a driver's error, which a log would otherwise pin on the agent's own code. */
export function explain(cause: unknown): Error {
  if (cause instanceof StoreFormatError) return cause;
  const reason = reasonOf(cause as NodeJS.ErrnoException);
  return new Error(`PostgresSessionStore cannot use its database: ${reason}`, { cause });
}

function reasonOf({ message, code }: NodeJS.ErrnoException): string | undefined {
  if (code === 'ERR_INVALID_URL') {
    return 'its URL is malformed. Percent-encode any #, / or ? in the password';
  }
  // A host with several addresses that all refuse gives an error with a code and no message.
  return message || code;
}
