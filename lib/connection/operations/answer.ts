import type { BoundHandler, Invoke } from '../../pipeline/bound.handler.js';
import { logFailure } from '../../pipeline/failure.log.js';
import { AcpErrorCode, SessionNotFoundError } from '../../protocol/errors.js';
import type { IncomingCall } from '../../rpc/incoming-call.js';
import { isRecord } from '../../rpc/message.js';
import type { CallRequest } from '../call.request.js';
import type { Conversation } from '../conversation.js';

export type Request<Params = unknown> = CallRequest<Params, Conversation>;

const OVER = 'The call is over';

/** Serves one call to its answer. It may throw to refuse the call, but only synchronously. */
export type Operation<Params = never> = (
  request: Request<Params>,
  call: IncomingCall,
) => Promise<void> | void;

/** What an operation does around its answer. */
export interface Steps {
  /** Another pipeline than the method's own. */
  readonly handler?: BoundHandler;
  /** The last chance to fail. Nothing else happens between it and the answer. */
  confirm?(): void;
  /** Nothing else happens between the answer and this. */
  answered?(result: unknown): void;
  /** Before an error is sent. */
  undo?(): Promise<unknown> | void;
}

/**
 * Runs `work` inside the handler's enhancers, checks its result, saves the session however the
 * work ended, and answers. Never rejects.
 *
 * An interceptor that times out answers while the work runs on. The call is then aborted, so work
 * that changes something after a hook must check `call.cancellation` first.
 *
 * @param work Is given the way to call the author's handler and get its result.
 */
export async function answer(
  request: Request,
  call: IncomingCall,
  work: (handle: () => Promise<unknown>) => Promise<unknown>,
  steps: Steps = {},
): Promise<void> {
  const { connection, method } = request;
  const handler = steps.handler ?? connection.runtime.handler(method);
  const { cancellation } = call;
  let result: unknown;
  let running = 0;
  const ended = (): void => void running--;
  const attempt = (invoke: Invoke): Promise<unknown> => {
    const working = work(() => handler.resultOf(invoke, request));
    running++;
    working.then(ended, ended);
    return working;
  };
  try {
    const wire = await handler.run(request, attempt, (value) =>
      connection.dialect.writeResult(call, method, (result = value)),
    );
    if (running > 0) cancellation.abort(OVER);
    if (isOpen(request)) await request.session?.journal?.commit();
    steps.confirm?.();
    call.respond(wire);
  } catch (error) {
    const isWithdrawn = cancellation.aborted && cancellation.reason.message !== OVER;
    if (running > 0) cancellation.abort(OVER);
    await steps.undo?.();
    if (isOpen(request)) await request.session?.journal?.commit().catch(() => undefined);
    const place = `${handler.name}, serving ${method},`;
    if (isWithdrawn) {
      call.fail({ code: AcpErrorCode.RequestCancelled, message: cancellation.reason.message });
    } else if (call.id !== undefined) call.fail(connection.toError(error, place));
    else {
      // Finding that another process has taken the session over is no failure of a notification.
      const isTakenOver =
        error instanceof SessionNotFoundError && request.session?.journal?.isStopped;
      if (!isTakenOver) logFailure(`${place} failed`, error);
      call.respond(undefined);
    }
    return;
  }
  steps.answered?.(result);
}

/** Whether the call has a session with something to save: closing has saved all there is. */
function isOpen({ session }: Request): boolean {
  return session?.journal?.isStopped === false;
}

/** What a hook returned, as fields to lay over the framework's answer. */
export function fieldsOf(returned: unknown): Record<string, unknown> {
  if (returned === undefined || returned === null) return {};
  if (!isRecord(returned)) throw new Error('A hook returns nothing, or fields of its answer');
  return Object.fromEntries(Object.entries(returned).filter(([, value]) => value !== undefined));
}

/** Serves a method that is the author's alone. */
export const delegate: Operation<unknown> = (request, call) =>
  answer(request, call, (handle) => handle());
