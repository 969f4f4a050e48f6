import { AcpPeerError } from 'nestjs-acp/client';
import { open, serveSdk } from './targets.js';

it("warns of a handler's failed call without the peer's data, which may quote a payload", async () => {
  const forward = () => {
    throw new AcpPeerError('_relay', { code: -32602, message: 'Invalid params', data: 'hunter2' });
  };
  const { http } = await serveSdk();
  const { session, warnings } = await open(
    { url: http },
    { onUpdate: forward, onPermission: forward },
  );
  await session.prompt('edit').then(undefined, () => undefined);

  expect(warnings).toEqual([
    'onUpdate failed: _relay failed: Invalid params',
    'session/request_permission failed: _relay failed: Invalid params',
  ]);
});
