/** What the client tells the transport that it opens. Its callbacks do not throw. */
export interface LinkSettings {
  readonly maxMessageBytes: number;
  readonly maxBufferedBytes: number;
  readonly onWarning: (message: string) => void;
  readonly onStderr: (line: string) => void;
}

/** Waits until `event` settles, or the time is up. */
export async function atMost(ms: number, event: Promise<unknown>): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const timeUp = new Promise((resolve) => (timer = setTimeout(resolve, ms)));
  await Promise.race([event.catch(() => undefined), timeUp]);
  clearTimeout(timer);
}

/** Ends the connection: the message may have been an answer, for which a call would wait for ever. */
export function tooLarge(limit: number): Error {
  return new RangeError(`the agent sent a message larger than ${limit} bytes (maxMessageBytes)`);
}
