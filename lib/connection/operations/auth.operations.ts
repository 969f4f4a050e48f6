import { invalidParams } from '../../protocol/errors.js';
import type { AuthenticateRequest } from '../../protocol/types.js';
import { excerpt } from '../../rpc/json.js';
import type { Conversation } from '../conversation.js';
import { answer, fieldsOf, type Operation } from './answer.js';
import { isTerminalMethod } from './initialize.operation.js';

export const authenticate: Operation<AuthenticateRequest> = (request, call) => {
  const { methodId } = request.params;
  const { handshake, runtime, identity } = request.connection;
  const method = handshake.answer?.authMethods?.find(({ id }) => id === methodId);
  if (!method || isTerminalMethod(method) || !runtime.definition.handlers.has('authenticate')) {
    throw invalidParams(`${excerpt(methodId)} is not an auth method that the agent handles`);
  }
  const before = identity.principal;
  return answer(request, call, async (handle) => fieldsOf(await handle()), {
    answered: () => identity.confirm(),
    // A login that is refused after its `signIn` must not leave the user signed in.
    undo: () => (identity.isUnconfirmedSince(before) ? signOut(request.connection) : undefined),
  });
};

export const logout: Operation<unknown> = (request, call) =>
  answer(request, call, async (handle) => {
    const fields = fieldsOf(await handle());
    await signOut(request.connection);
    return fields;
  });

function signOut({ sessions, identity }: Conversation): Promise<void> {
  const closing = sessions.closeOpen();
  identity.signOut();
  return closing;
}
