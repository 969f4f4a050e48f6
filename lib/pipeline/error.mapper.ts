import { randomUUID } from 'node:crypto';
import { HttpException, Logger } from '@nestjs/common';
import {
  AcpError,
  AcpErrorCode,
  CapabilityError,
  PermissionDeniedError,
} from '../protocol/errors.js';
import { isRecord, type ErrorObject } from '../rpc/message.js';
import { AcpPeerError } from '../rpc/peer.error.js';

/** What the mapping depends on, besides the error. */
export interface ErrorContext {
  /** Where it happened, for the log. */
  readonly place: string;
  /** Whether the client was offered a way to log in. */
  readonly canAuthenticate: boolean;
  readonly exposeErrors: boolean;
}

const logger = new Logger('Acp');

/** Turns whatever was thrown into the error that the client gets, and logs an unexpected one. */
export function toErrorObject(error: unknown, context: ErrorContext): ErrorObject {
  const known = mapKnown(error);
  if (known) {
    // An editor answers -32000 with a login dialog, which would have nothing to offer (V1-6).
    const useless = known.code === AcpErrorCode.AuthRequired && !context.canAuthenticate;
    return useless ? { ...known, code: 401 } : known;
  }
  const errorId = randomUUID();
  logFailure(`${context.place} failed [errorId ${errorId}]`, error);
  return {
    code: AcpErrorCode.InternalError,
    message: 'Internal error',
    data: context.exposeErrors ? { details: messageOf(error) } : { errorId },
  };
}

/** Logs a failure that no client will hear of. */
export function logFailure(what: string, error: unknown): void {
  const stacks: string[] = [];
  for (let next = error; isRecord(next) && stacks.length < 5; next = next.cause) {
    if (typeof next.stack === 'string') stacks.push(next.stack);
  }
  // Escaped, since a message may quote a client's text, which must not pass for a log line.
  const reason = JSON.stringify(messageOf(error)).slice(1, -1);
  const frames = stacks.map((stack) => stack.split('\n').filter((line) => /^\s+at /.test(line)));
  const trace = frames.map((lines) => lines.join('\n')).join('\n  caused by\n');
  if (trace) logger.error(`${what}: ${reason}`, `${(error as Error).name}: ${reason}\n${trace}`);
  else logger.error(`${what}: ${reason}`);
}

function mapKnown(error: unknown): ErrorObject | undefined {
  if (error instanceof AcpError)
    return { code: error.code, message: error.message, data: error.data };
  if (error instanceof HttpException) return mapHttpException(error);
  if (error instanceof PermissionDeniedError) return { code: 403, message: error.message };
  if (error instanceof CapabilityError || error instanceof AcpPeerError) {
    return { code: AcpErrorCode.InternalError, message: error.message };
  }
  return undefined;
}

function mapHttpException(error: HttpException): ErrorObject {
  const { message } = error;
  const status = error.getStatus();
  if (status === 400 || status === 422) {
    const response = error.getResponse();
    const list =
      isRecord(response) && Array.isArray(response.message) ? response.message : undefined;
    const readable = list?.length && list.every((item) => typeof item === 'string');
    return {
      code: AcpErrorCode.InvalidParams,
      message: readable ? `Invalid params: ${list.join('; ')}` : message,
      data: { details: list ?? response },
    };
  }
  if (status === 401) return { code: AcpErrorCode.AuthRequired, message };
  if (status === 404) return { code: AcpErrorCode.ResourceNotFound, message };
  return { code: status >= 400 && status < 500 ? status : AcpErrorCode.InternalError, message };
}

function messageOf(error: unknown): string {
  if (typeof error === 'string') return error;
  return isRecord(error) && typeof error.message === 'string'
    ? error.message
    : `A value of type ${typeof error} was thrown`;
}
