import type { SetSessionConfigOptionRequest, SetSessionModeRequest } from '../../protocol/types.js';
import { CallRequest } from '../call.request.js';
import { answer, fieldsOf, type Operation } from './answer.js';

// A client can change the mode by either method. Both hooks run both ways, so that a veto or a
// guard on one cannot be got round through the other.

export const setMode: Operation<SetSessionModeRequest> = (request, call) => {
  const {
    connection,
    params: { sessionId, modeId: value },
  } = request;
  const session = connection.requireSession(sessionId);
  return answer(request, call, async (handle) => {
    const configId = session.settings.requireModeOption().id;
    session.settings.check(configId, value);
    const fields = fieldsOf(await handle());
    const twin = new CallRequest(
      'session/set_config_option',
      { sessionId, configId, value },
      connection,
      call,
    );
    await connection.runtime
      .hook('session/set_config_option')
      ?.call(Object.assign(twin, { session }));
    await session.choose(configId, value, 'current_mode_update');
    return fields;
  });
};

export const setConfigOption: Operation<SetSessionConfigOptionRequest> = (request, call) => {
  const {
    connection,
    method,
    params: { sessionId, configId, value },
  } = request;
  const session = connection.requireSession(sessionId);
  return answer(request, call, async (handle) => {
    session.settings.check(configId, value);
    if (configId === session.settings.modeOption?.id) {
      const twin = new CallRequest(
        'session/set_mode',
        { sessionId, modeId: value },
        connection,
        call,
      );
      await connection.runtime.hook('session/set_mode')?.call(Object.assign(twin, { session }));
    }
    const fields = fieldsOf(await handle());
    // The answer to the older way of picking a model does not carry the options.
    await session.choose(
      configId,
      value,
      call.method === method ? 'config_option_update' : undefined,
    );
    return { ...fields, configOptions: session.settings.list() };
  });
};
