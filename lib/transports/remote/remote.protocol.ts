import { isRecord } from '../../rpc/message.js';

export const CONNECTION_HEADER = 'acp-connection-id';
export const SESSION_HEADER = 'acp-session-id';

/** The longest session id or string request id (HTTP-24). */
export const MAX_ID_LENGTH = 1024;

/** The session that a call's params name, which decides the stream that it belongs to. */
export function sessionIdOf(params: unknown): string | undefined {
  return isRecord(params) && typeof params.sessionId === 'string' ? params.sessionId : undefined;
}

export function hasOverlongId(message: unknown): boolean {
  if (!isRecord(message)) return false;
  const ids = [message.id, sessionIdOf(message.params)];
  return ids.some((id) => typeof id === 'string' && id.length > MAX_ID_LENGTH);
}
