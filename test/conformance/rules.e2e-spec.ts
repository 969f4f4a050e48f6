// The parts of rules that the tests of each feature leave unshown.
import { AcpClient, CapabilityError } from 'nestjs-acp/client';
import { scriptedAgent } from '../client/agents.js';
import { boot } from '../support/app.js';
import { agentOf, inTurn } from '../support/turn.js';

const cwd = '/w';

describe('an agent', () => {
  it("makes a tool call's paths absolute [RPC-13]", async () => {
    const { updates } = await inTurn((turn) =>
      turn.send({
        sessionUpdate: 'tool_call',
        toolCallId: 't',
        title: 'Edit',
        locations: [{ path: 'src/a.ts' }],
        content: [{ type: 'diff', path: 'b.ts', newText: '' }],
      }),
    );

    expect(updates[0]).toMatchObject({
      locations: [{ path: '/workspace/src/a.ts' }],
      content: [{ path: '/workspace/b.ts' }],
    });
  });

  const option = (...options: unknown[]) => ({ id: 'x', name: 'X', options });
  const group = (value: string) => ({ group: 'g', name: 'G', options: [value] });
  it.each([
    [[option('a'), option('b')], 'option "x" is listed twice'],
    [[option(group('a'), group('b'))], 'group "g" is listed twice'],
    [[option('a', 'a')], 'value "a" is listed twice'],
    [[option()], 'at least one choice'],
  ])('does not boot with the options %j [V2-41]', async (options, problem) => {
    const agent = agentOf(() => '', { configOptions: options as never });
    await expect(boot(agent, { protocolVersions: [2] })).rejects.toThrow(problem);
  });

  it.each([
    [['a', 'a'], 'listed twice'],
    [['a b'], 'one word'],
  ])('refuses the commands %j [V2-41]', async (names, problem) => {
    const commands = names.map((name) => ({ name, description: name }));
    const { error } = await inTurn((turn) => turn.session.setCommands(commands));
    expect(String(error)).toContain(problem);
  });
});

describe('a client', () => {
  it.each([
    ['append', {}],
    ['override', { systemPrompt: {} }],
  ] as const)('sends no system prompt to %s, given %j [CLI-2]', async (mode, offered) => {
    const result = { protocolVersion: 1, agentCapabilities: { sessionCapabilities: offered } };
    const agent = scriptedAgent({ initialize: (id) => [{ id, result }] });
    const client = await AcpClient.connect(agent);
    const content = [{ type: 'text' as const, text: 'Be brief' }];

    await expect(client.newSession({ cwd, systemPrompt: { mode, content } })).rejects.toThrow(
      CapabilityError,
    );
    expect(agent.received).toHaveLength(1);
  });

  it('keeps options in order, with unknown categories and without unknown types [CLI-8] [CLI-9]', async () => {
    const options = [{ value: 'v', name: 'V' }];
    const select = { name: 'N', type: 'select', currentValue: 'v', options };
    const configOptions = [
      { ...select, id: 'z', category: 'novel' },
      { id: 'm', name: 'N', type: 'slider', currentValue: 3 },
      { ...select, id: 'a' },
    ];
    const client = await AcpClient.connect(
      scriptedAgent({ 'session/new': (id) => [{ id, result: { sessionId: 's', configOptions } }] }),
    );

    const session = await client.newSession({ cwd });
    expect(session.configOptions).toEqual([configOptions[0], configOptions[2]]);
  });
});
