import { setImmediate } from 'node:timers/promises';
import { AcpAgent, AcpSession, Cancel, CloseSession, MemorySessionStore, Prompt } from 'nestjs-acp';
import { MockAcpClient } from 'nestjs-acp/testing';
import { boot, deferred, logs, start } from '../support/app.js';

describe('a cancel for a session that another app has taken over', () => {
  it('closes the session, and logs no error', async () => {
    const closed = deferred<string>();
    @AcpAgent({ name: 'counter', version: '1.0.0' })
    class Agent {
      @Prompt()
      prompt() {}

      @Cancel()
      cancel(session: AcpSession<{ cancelled: boolean }>) {
        session.state.cancelled = true;
      }

      @CloseSession()
      close(session: AcpSession) {
        closed.resolve(session.id);
      }
    }
    const options = { store: new MemorySessionStore() };
    const { session } = await start(Agent, { options });
    const other = await MockAcpClient.connect(await boot(Agent, options));
    await other.loadSession(session.id);

    await session.cancel();

    expect(await closed.promise).toBe(session.id);
    await setImmediate();
    expect(logs.filter((line) => line.startsWith('error'))).toEqual([]);
  });
});
