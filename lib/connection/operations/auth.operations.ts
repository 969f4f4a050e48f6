import { invalidParams } from '../../protocol/errors.js';
import type { AuthenticateRequest } from '../../protocol/types.js';
import { excerpt } from '../../rpc/json.js';
import { answer, fieldsOf, type Operation } from './answer.js';
import { isTerminalMethod } from './initialize.operation.js';

export const authenticate: Operation<AuthenticateRequest> = (request, call) => {
  const { methodId } = request.params;
  const { handshake, runtime } = request.connection;
  const method = handshake.answer?.authMethods?.find(({ id }) => id === methodId);
  if (!method || isTerminalMethod(method) || !runtime.definition.handlers.has('authenticate')) {
    throw invalidParams(`${excerpt(methodId)} is not an auth method that the agent handles`);
  }
  return answer(request, call, async (handle) => fieldsOf(await handle()));
};

export const logout: Operation<unknown> = (request, call) =>
  answer(request, call, async (handle) => {
    const fields = fieldsOf(await handle());
    const { sessions, identity } = request.connection;
    const closing = sessions.closeOpen();
    identity.signOut();
    await closing;
    return fields;
  });
