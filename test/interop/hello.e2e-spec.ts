import { deferred } from '../support/app.js';
import { runAcpx, spawnWithSdk } from '../support/peers.js';
import { sampleMain } from '../support/process.js';

const chunk = (text: string) => ({
  sessionUpdate: 'agent_message_chunk',
  content: { type: 'text', text },
});

describe('the hello sample', () => {
  it("streams a turn to the official SDK's client, which then cancels another", async () => {
    let streaming = deferred();
    const { agent, initialized, updates, end } = await spawnWithSdk(sampleMain('01-hello'), {
      onUpdate: () => streaming.resolve(),
    });
    expect(initialized.agentInfo).toEqual({ name: 'greeter', version: '1.0.0' });
    const { sessionId } = await agent.request('session/new', { cwd: '/w', mcpServers: [] });
    const prompt = (text: string) =>
      agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });

    expect(await prompt('Ada')).toEqual({ stopReason: 'end_turn' });
    expect(updates.splice(0)).toEqual([chunk('Hello, '), chunk('Ada!')]);

    streaming = deferred();
    const slow = prompt('Ada, slowly');
    await streaming.promise;
    await agent.notify('session/cancel', { sessionId });
    expect(await slow).toEqual({ stopReason: 'cancelled' });
    expect(updates).toEqual([chunk('Hello, ')]);

    expect(await agent.request('_greeter/add', { a: 1, b: 2 })).toEqual({ sum: 3 });
    await expect(agent.request('_greeter/add', { a: 'x', b: 2 })).rejects.toMatchObject({
      code: -32602,
    });
    expect(await end()).toMatchObject({ code: 0 });
  });

  it('completes a turn with acpx', async () => {
    const { code, stdout } = await runAcpx(sampleMain('01-hello'), 'Ada');

    expect(stdout).toContain('Hello, Ada!');
    expect(stdout).toContain('end_turn');
    expect(code).toBe(0);
  });
});
