import { AcpClient, AcpError, type AcpClientHandlers } from 'nestjs-acp/client';
import { MockAcpAgent, type MockAcpAgentOptions } from 'nestjs-acp/testing';
import { afterTest, deferred } from '../support/app.js';

async function connect(options: MockAcpAgentOptions, handlers?: AcpClientHandlers) {
  const agent = new MockAcpAgent(options);
  const client = await AcpClient.connect(agent, handlers);
  afterTest(() => client.close());
  return { agent, client, session: await client.newSession({ cwd: '/w' }) };
}

describe('MockAcpAgent', () => {
  it('plays its text, updates and stop reason, and records what it received', async () => {
    const tool = { sessionUpdate: 'tool_call', toolCallId: 't', title: 'Look' } as const;
    const { agent, session } = await connect({
      prompt: ['a', tool, 'b', { stopReason: 'refusal' }],
    });

    expect(await session.prompt('go')).toMatchObject({
      text: 'ab',
      stopReason: 'refusal',
      updates: [{}, tool, {}],
    });
    expect(agent.requestsTo('session/prompt')).toEqual([
      { sessionId: session.id, prompt: [{ type: 'text', text: 'go' }] },
    ]);
  });

  it('calls the client', async () => {
    const { session } = await connect(
      {
        prompt: async (call) =>
          (await call.request('fs/read_text_file', { path: call.text })).content,
      },
      { readTextFile: ({ path }) => `text of ${path}` },
    );
    expect((await session.prompt('/w/a')).text).toBe('text of /w/a');
  });

  it('advertises, answers and fails other methods as scripted', async () => {
    const { client } = await connect({
      agentCapabilities: { sessionCapabilities: { list: {} } },
      methods: {
        'session/list': ({ cursor }) => ({ sessions: [], nextCursor: cursor }),
        _busy: () => Promise.reject(new AcpError(4001, 'Busy')),
      },
    });
    expect((await client.listSessions({ cursor: 'c' })).nextCursor).toBe('c');
    await expect(client.request('_busy')).rejects.toMatchObject({ code: 4001 });
    await expect(client.request('_other')).rejects.toThrow('no script for _other');
  });

  it('ends a waiting turn on a cancel, and fails it on a disconnect', async () => {
    const { agent, session } = await connect({ prompt: () => deferred().promise });
    const cancelled = session.prompt('first');
    await agent.nextRequest('session/prompt');
    await session.cancel();
    expect((await cancelled).stopReason).toBe('cancelled');

    const lost = session.prompt('second');
    await agent.disconnect();
    await expect(lost).rejects.toThrow('the connection is closed');
  });
});
