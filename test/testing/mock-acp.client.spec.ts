import type { AgentContext } from '@agentclientprotocol/sdk';
import { MockAcpClient, type MockAcpClientOptions } from 'nestjs-acp/testing';
import { chunk, PERMISSION, scriptedAgent, sdkAgent, update } from '../client/agents.js';

const sessionId = 's';

/** Runs `work` as the agent's turn, and returns what it returned. */
async function inTurn<T>(
  options: MockAcpClientOptions,
  work: (client: AgentContext) => Promise<T>,
) {
  let result!: T;
  const target = sdkAgent((app) =>
    app.onRequest('session/prompt', async ({ client }) => {
      result = await work(client);
      return { stopReason: 'end_turn' };
    }),
  );
  const mock = await MockAcpClient.connect(target, options);
  await (await mock.newSession()).prompt('go');
  return { mock, result };
}

describe('MockAcpClient', () => {
  it('serves files from memory and records each call [CLI-5]', async () => {
    const path = '/workspace/a.txt';
    const { mock, result } = await inTurn({ files: { 'a.txt': '1\r\n2\r\n3' } }, async (client) => {
      const { content } = await client.request('fs/read_text_file', {
        sessionId,
        path,
        line: 2,
        limit: 1,
      });
      await client.request('fs/write_text_file', { sessionId, path: '/b.txt', content });
      return client.request('fs/read_text_file', { sessionId, path: '/none' }).catch((e) => e);
    });
    expect(mock.files).toEqual({ [path]: '1\r\n2\r\n3', '/b.txt': '2\r\n' });
    expect(result).toMatchObject({ code: -32002 });
    expect(mock.requestsTo('fs/read_text_file').map((call) => call.path)).toEqual([path, '/none']);
  });

  it('refuses a capability that the test withdrew', async () => {
    const options = { files: {}, capabilities: { fs: { writeTextFile: false } } };
    const { result } = await inTurn(options, (client) =>
      client.request('fs/write_text_file', { sessionId, path: '/a', content: '' }).catch((e) => e),
    );
    expect(result).toMatchObject({ code: -32601 });
  });

  it('plays answers in order, and says when they run out', async () => {
    const { mock, result } = await inTurn({ permission: ['allow', 'reject'] }, async (client) => {
      const ask = () => client.request('session/request_permission', PERMISSION);
      return [await ask(), await ask(), await ask().catch((e) => e)];
    });
    expect(result).toMatchObject([
      { outcome: { optionId: 'yes' } },
      { outcome: { optionId: 'no' } },
      { code: -32603 },
    ]);
    expect(mock.warnings).toEqual([expect.stringContaining('"permission" script')]);
  });

  it('answers a form', async () => {
    const form = { action: 'accept', content: { name: 'Ada' } } as const;
    const requestedSchema = { type: 'object', properties: { name: { type: 'string' } } } as const;
    const { result } = await inTurn({ form }, (client) =>
      client.request('elicitation/create', {
        sessionId,
        mode: 'form',
        message: 'Who?',
        requestedSchema,
      }),
    );
    expect(result).toEqual(form);
  });

  it('plays a terminal from creation to release [CLI-6]', async () => {
    const terminals = { 'npm test': { output: 'aéé', running: true } };
    const { mock, result } = await inTurn({ terminals }, async (client) => {
      const command = { sessionId, command: 'npm', args: ['test'], outputByteLimit: 3 };
      const ids = { sessionId, ...(await client.request<object>('terminal/create', command)) };
      const exit = client.request('terminal/wait_for_exit', ids);
      await client.request('terminal/kill', ids);
      const output = await client.request('terminal/output', ids);
      await client.request('terminal/release', ids);
      return [await exit, output, await client.request('terminal/output', ids).catch((e) => e)];
    });
    expect(result).toMatchObject([
      { signal: 'SIGKILL' },
      { output: 'é', truncated: true },
      { code: -32002 },
    ]);
    expect(mock.terminals).toMatchObject([
      { commandLine: 'npm test', killed: true, released: true },
    ]);
  });

  it("returns each update once, even one that came first, but none of an earlier turn's", async () => {
    let turn = 0;
    const target = scriptedAgent({
      'session/prompt': (id) => [
        ...['a', 'b', 'c'].map((letter) => update(chunk(letter + turn))),
        { id, result: { stopReason: turn++ ? 'refusal' : 'end_turn' } },
      ],
    });
    const session = await (await MockAcpClient.connect(target)).newSession();
    await session.prompt('one');
    expect(await session.nextUpdate('agent_message_chunk')).toEqual(chunk('a0'));
    expect(await session.nextUpdate()).toEqual(chunk('b0'));
    void session.prompt('two');
    expect(await session.nextUpdate('agent_message_chunk')).toEqual(chunk('a1'));
  });

  it('prints the conversation when a wait or a call fails, and keeps code and data', async () => {
    const error = { code: -32602, message: 'Bad', data: { field: 'cwd' } };
    const target = scriptedAgent({ nonsense: (id) => [{ id, error }] });
    const mock = await MockAcpClient.connect(target, { timeoutMs: 300 });
    const session = await mock.newSession();
    await expect(mock.rawRequest('nonsense', [1])).rejects.toMatchObject({
      ...error,
      message: expect.stringMatching(/^nonsense failed: Bad\n[^]*client +.*"params":\[1\]/),
    });
    await Promise.all([
      expect(session.prompt('hang')).rejects.toThrow(/within 300 ms[^]*"text":"hang"/),
      expect(session.nextUpdate('plan')).rejects.toThrow(/No "plan" update[^]*session\/new/),
    ]);
    const waiting = mock.nextRequest('terminal/create');
    target.exit();
    await expect(waiting).rejects.toThrow('before the connection closed');
  });
});
