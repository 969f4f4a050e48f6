import { once } from 'node:events';
import type { RequestPermissionResponse } from '@agentclientprotocol/sdk';
import { AcpClient, AcpError, CapabilityError } from 'nestjs-acp/client';
import { chunk, PERMISSION, scriptedAgent, sdkAgent, update } from './agents.js';

const cwd = '/w';
const END = { stopReason: 'end_turn' } as const;
const advertising = (agentCapabilities: object) => (id: unknown) => [
  { id, result: { protocolVersion: 1, agentCapabilities } },
];
const open = async (...args: Parameters<typeof AcpClient.connect>) =>
  (await AcpClient.connect(...args)).newSession({ cwd });

describe('AcpClient with an agent on the official SDK', () => {
  const streaming = (count: number) =>
    sdkAgent((app) =>
      app.onRequest('session/prompt', async ({ client }) => {
        for (let n = 0; n < count; n++) {
          await client.notify('session/update', { sessionId: 's', update: chunk(`${n},`) });
        }
        return END;
      }),
    );
  const asking = (options = PERMISSION.options) =>
    sdkAgent((app) =>
      app.onRequest('session/prompt', async ({ client }) => {
        const { outcome } = await client.request<RequestPermissionResponse>(
          'session/request_permission',
          {
            ...PERMISSION,
            options,
          },
        );
        if (outcome.outcome === 'cancelled') return { stopReason: 'cancelled' };
        await client.notify('session/update', { sessionId: 's', update: chunk(outcome.optionId) });
        return END;
      }),
    );

  it('gives an awaited turn its text, updates and stop reason', async () => {
    const session = await open(streaming(2));
    expect(await session.prompt('go')).toEqual({
      ...END,
      text: '0,1,',
      updates: [chunk('0,'), chunk('1,')],
    });
  });

  it('iterates more updates than it may hold, in order', async () => {
    const turn = (await open(streaming(500), {}, { maxBufferedBytes: 30_000 })).prompt('go');
    const seen = [];
    for await (const item of turn) seen.push(item);
    expect(seen).toEqual(Array.from({ length: 500 }, (_, n) => chunk(`${n},`)));
    expect(await turn).toMatchObject({ text: expect.stringMatching(/^0,.*,499,$/), updates: [] });
  });

  it('fails a turn whose unread updates pass the limit', async () => {
    const session = await open(streaming(500), {}, { maxBufferedBytes: 30_000 });
    await expect(session.prompt('go')).rejects.toThrow('maxBufferedBytes');
  });

  it('refuses a permission when it has no handler', async () => {
    expect((await (await open(asking())).prompt('go')).text).toBe('no');
  });

  it("prefers a turn's handler to the client's, for that turn only", async () => {
    const session = await open(asking(), { onPermission: () => 'allow_always' });
    expect((await session.prompt('go', { onPermission: () => 'allow' })).text).toBe('yes');
    expect((await session.prompt('go')).text).toBe('always');
  });

  it('never turns "allow" into "allow always"', async () => {
    const session = await open(
      asking(PERMISSION.options.filter(({ optionId }) => optionId !== 'yes')),
    );
    expect((await session.prompt('go', { onPermission: () => 'allow' })).text).toBe('no');
  });

  it('answers a pending permission "cancelled" on a cancel [CLI-3]', async () => {
    const stop = new AbortController();
    let aborted;
    const turn = (await open(asking())).prompt('go', {
      signal: stop.signal,
      onPermission: (_, { signal }) => {
        aborted = once(signal, 'abort');
        stop.abort();
        return new Promise(() => {});
      },
    });
    expect((await turn).stopReason).toBe('cancelled');
    await expect(aborted).resolves.toHaveLength(1);
  });

  it("serves extensions in both directions, with a handler's error as given", async () => {
    const any = (params: unknown) => params as object;
    const target = sdkAgent((app) =>
      app.onRequest('_x/relay', any, ({ client, params }) => client.request('_x/half', params)),
    );
    const half = ({ n }: { n: number }) => {
      if (n % 2) throw new AcpError(4001, 'Odd', { n });
      return { n: n / 2 };
    };
    const client = await AcpClient.connect(target, { extensions: { '_x/half': half } });
    expect(await client.request('_x/relay', { n: 4 })).toEqual({ n: 2 });
    await expect(client.request('_x/relay', { n: 3 })).rejects.toMatchObject({
      code: 4001,
      data: { n: 3 },
    });
  });

  it('returns the history that a load replays', async () => {
    const target = sdkAgent(
      (app) =>
        app.onRequest('session/load', async ({ client, params: { sessionId } }) => {
          await client.notify('session/update', { sessionId, update: chunk('earlier') });
          return {};
        }),
      { agentCapabilities: { loadSession: true } },
    );
    const session = await (await AcpClient.connect(target)).loadSession('old', { cwd });
    expect(session).toMatchObject({ id: 'old', replayed: [chunk('earlier')] });
  });
});

describe('AcpClient on the wire', () => {
  it('initializes first, with capabilities that follow from its handlers [CLI-1]', async () => {
    const target = scriptedAgent({});
    const handlers = { readTextFile: () => '', onForm: () => ({ action: 'decline' as const }) };
    await AcpClient.connect(target, handlers, { capabilities: { session: { notices: {} } } });
    expect(target.received.map(({ params }) => params)).toEqual([
      {
        protocolVersion: 1,
        clientCapabilities: {
          fs: { readTextFile: true, writeTextFile: false },
          terminal: false,
          elicitation: { form: {} },
          session: { notices: {} },
        },
      },
    ]);
  });

  it('refuses an agent of another version [CLI-1]', async () => {
    const target = scriptedAgent({ initialize: (id) => [{ id, result: { protocolVersion: 7 } }] });
    await expect(AcpClient.connect(target)).rejects.toThrow('protocol version 7');
  });

  it('sends nothing that the agent did not advertise [CLI-2] [CLI-4]', async () => {
    const authMethods = [{ type: 'terminal', id: 'tty', name: 'Log in' }];
    const target = scriptedAgent({
      initialize: (id) => [{ id, result: { protocolVersion: 1, authMethods } }],
    });
    const client = await AcpClient.connect(target);
    const session = await client.newSession({ cwd });
    const outcomes = await Promise.allSettled([
      client.loadSession('s', { cwd }),
      client.resumeSession('s', { cwd }),
      client.forkSession('s', { cwd }),
      client.listSessions(),
      client.deleteSession('s'),
      client.logout(),
      client.authenticate('tty'),
      client.newSession({ cwd, additionalDirectories: ['/x'] }),
      client.newSession({
        cwd,
        mcpServers: [{ type: 'http', name: 'm', url: 'http://localhost', headers: [] }],
      }),
      session.prompt([{ type: 'image', data: '', mimeType: 'image/png' }]),
    ]);
    for (const outcome of outcomes)
      expect(outcome).toMatchObject({ reason: expect.any(CapabilityError) });
    await expect(client.newSession({ cwd: 'here' })).rejects.toThrow(
      'cwd must be an absolute path',
    );
    await client.close();
    expect(target.received.map(({ method }) => method)).toEqual(['initialize', 'session/new']);
  });

  it('skips stray lines and unknown updates with a warning, and answers neither', async () => {
    const warnings: string[] = [];
    const target = scriptedAgent({
      initialize: (id) => ['Welcome', '{"level":30}', { id, result: { protocolVersion: 1 } }],
      'session/prompt': (id) => [
        update({ sessionUpdate: 'novel' }),
        update(chunk('a')),
        { id, result: END },
      ],
    });
    const session = await open(target, {}, { onWarning: (text) => warnings.push(text) });
    expect((await session.prompt('go')).updates).toEqual([chunk('a')]);
    expect(warnings).toEqual(
      ['Welcome', 'level', 'novel'].map((word) => expect.stringContaining(word)),
    );
    expect(target.received).toHaveLength(3);
  });

  it('keeps an update that comes before its session is named', async () => {
    const availableCommands = [{ name: 'fix', description: 'Fix it' }];
    const early = { sessionUpdate: 'available_commands_update', availableCommands };
    const target = scriptedAgent({
      'session/new': (id) => [update(early), { id, result: { sessionId: 's' } }],
    });
    const seen: unknown[] = [];
    const session = await open(target, { onUpdate: (item) => seen.push(item) });
    expect(session.commands).toEqual(availableCommands);
    expect(seen).toEqual([early]);
  });

  it('gives each turn its own updates when all arrive in one read', async () => {
    const ids: unknown[] = [];
    const target = scriptedAgent({
      'session/prompt': (id) =>
        ids.push(id) < 3
          ? []
          : [
              ...[update(chunk('a')), { id: ids[0], result: END }],
              ...[update(chunk('b')), { id: ids[1], error: { code: 1, message: 'No' } }],
              ...[update(chunk('c')), { id: ids[2], result: END }, update(chunk('late'))],
            ],
    });
    const session = await open(target);
    const outcomes = await Promise.allSettled(['1', '2', '3'].map((text) => session.prompt(text)));
    expect(outcomes).toMatchObject([
      { value: { text: 'a' } },
      { reason: { code: 1 } },
      { value: { text: 'c' } },
    ]);
  });

  it('keeps modes and options in step, in the order of the wire [CLI-9]', async () => {
    const names = ['ask', 'code', 'plan'];
    const modes = { currentModeId: 'ask', availableModes: names.map((id) => ({ id, name: id })) };
    const options = names.map((value) => ({ value, name: value }));
    const option = (currentValue: string) => ({
      id: 'm',
      name: 'Mode',
      category: 'mode',
      type: 'select',
      options,
      currentValue,
    });
    const session = await open(
      scriptedAgent({
        'session/new': (id) => [
          { id, result: { sessionId: 's', modes, configOptions: [option('ask')] } },
        ],
        'session/set_config_option': (id) => [{ id, result: { configOptions: [option('code')] } }],
        'session/set_mode': (id) => [
          { id, result: {} },
          update({ sessionUpdate: 'current_mode_update', currentModeId: 'plan' }),
        ],
      }),
    );
    await session.setConfig('m', 'code');
    expect(session.modes?.currentModeId).toBe('code');
    await session.setMode('ask');
    expect([session.mode, session.config]).toEqual(['plan', { m: 'plan' }]);
  });

  it('answers calls that it cannot serve with the right error [CLI-7]', async () => {
    const target = scriptedAgent({
      'session/prompt': (id) => [
        { id: 'a', method: 'terminal/create', params: { sessionId: 's', command: 'ls' } },
        { id: 'b', method: 'fs/read_text_file', params: { sessionId: 's', path: 'relative' } },
        {
          id: 'c',
          method: 'elicitation/create',
          params: { sessionId: 's', mode: 'other', message: '' },
        },
        { id, result: END },
      ],
      _sync: (id) => [{ id, result: {} }],
    });
    const client = await AcpClient.connect(target, {
      readTextFile: () => '',
      onForm: () => ({ action: 'cancel' }),
    });
    await (await client.newSession({ cwd })).prompt('go');
    await client.request('_sync');
    const codes = target.received.flatMap(({ id, error }) =>
      error ? [[id, (error as AcpError).code]] : [],
    );
    expect(Object.fromEntries(codes)).toEqual({ a: -32601, b: -32602, c: -32602 });
  });

  it("asks the parent's turn for a subagent's permission, and keeps their text apart [CLI-10]", async () => {
    const target = scriptedAgent({
      'session/prompt': (id) => [
        update({ sessionUpdate: 'subagent_update', sessionId: 'child' }),
        update(chunk('inner'), 'child'),
        {
          id: 'p',
          method: 'session/request_permission',
          params: { ...PERMISSION, sessionId: 'child' },
        },
        { id, result: END },
      ],
    });
    const asked: unknown[] = [];
    const { text } = await (
      await open(target)
    ).prompt('go', {
      onPermission: ({ sessionId }, { session }) => (asked.push([sessionId, session?.id]), 'allow'),
    });
    expect([text, asked]).toEqual(['', [['child', 's']]]);
  });

  it('takes "not found" from close and delete as success [CLI-9]', async () => {
    const missing = (id: unknown) => [{ id, error: { code: -32002, message: 'Gone' } }];
    const client = await AcpClient.connect(
      scriptedAgent({
        initialize: advertising({ sessionCapabilities: { close: {}, delete: {} } }),
        'session/close': missing,
        'session/delete': missing,
      }),
    );
    await expect((await client.newSession({ cwd })).close()).resolves.toBeUndefined();
    await expect(client.deleteSession('s')).resolves.toBeUndefined();
  });

  it('times a prompt out only if asked, and then cancels it', async () => {
    const sent: string[] = [];
    const trace = (direction: string, text: string) =>
      void (direction === 'sent' && sent.push(JSON.parse(text).method));
    const client = await AcpClient.connect(scriptedAgent({}), {}, { requestTimeoutMs: 300, trace });
    const session = await client.newSession({ cwd });
    await expect(session.prompt('go', { timeoutMs: NaN })).rejects.toThrow('a positive number');
    await expect(session.prompt('go', { timeoutMs: 1 })).rejects.toThrow('within 1 ms');
    expect(sent.slice(-2)).toEqual(['$/cancel_request', 'session/cancel']);

    const turn = session.prompt('go');
    await expect(client.request('_never')).rejects.toMatchObject({ code: -32800 });
    await client.close();
    await expect(turn).rejects.toThrow('the connection is closed');
  });

  it('hands out what arrived, then fails the loop, when the agent exits mid-turn', async () => {
    const target = scriptedAgent({ 'session/prompt': () => [update(chunk('a'))] });
    const client = await AcpClient.connect(target);
    const updates = (await client.newSession({ cwd })).prompt('go')[Symbol.asyncIterator]();
    expect((await updates.next()).value).toEqual(chunk('a'));
    target.exit();
    await expect(updates.next()).rejects.toThrow('closed its end');
    await expect(client.closed).resolves.toBeUndefined();
  });
});
