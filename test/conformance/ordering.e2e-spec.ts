// Races between a cancel and the calls around it, which no single feature's tests reach.
import { once } from 'node:events';
import { AcpAgent, Params, Prompt, PromptContext, SetSessionMode } from 'nestjs-acp';
import { AcpClient } from 'nestjs-acp/client';
import { PERMISSION, scriptedAgent } from '../client/agents.js';
import { afterTest, deferred } from '../support/app.js';
import { cancelNotification, promptRequest, startWire } from '../support/wire.js';

const CANCELLED = { stopReason: 'cancelled' };

/** A running turn that waits for its abort, in an agent whose change of mode waits for the test. */
async function startBusy(options?: Parameters<typeof startWire>[1]) {
  const ran: string[] = [];
  const modeSet = deferred();
  @AcpAgent({ name: 'busy', version: '1', modes: ['a', 'b', 'c'].map((id) => ({ id, name: id })) })
  class BusyAgent {
    @Prompt()
    async prompt(turn: PromptContext) {
      ran.push(turn.text);
      void turn.sendMessage(turn.text);
      await once(turn.signal, 'abort');
    }
    @SetSessionMode()
    setMode(@Params('modeId') modeId: string) {
      ran.push(modeId);
      return modeSet.promise;
    }
  }
  const { wire, sessionId } = await startWire(BusyAgent, options);
  afterTest(modeSet.resolve);
  wire.send(promptRequest(1, sessionId, 'first'));
  await wire.find(() => wire.text);
  const setMode = (id: number, modeId: string) => ({
    id,
    method: 'session/set_mode',
    params: { sessionId, modeId },
  });
  return { wire, sessionId, ran, setMode, release: modeSet.resolve };
}

describe('a cancel', () => {
  it('starts no queued prompt when it ends the running one at once [V1-22]', async () => {
    const { wire, sessionId, ran } = await startBusy({ cancelGraceMs: 0 });
    wire.send(promptRequest(2, sessionId, 'queued'), cancelNotification(sessionId));

    for (const id of [1, 2]) expect((await wire.answerTo(id)).result).toEqual(CANCELLED);
    expect(ran).toEqual(['first']);
  });

  it.each([
    ['session/cancel', undefined],
    ['session/close', 3],
  ])('by %s does not wait for a slow call ahead of it [V1-22] [RPC-9]', async (method, id) => {
    const { wire, sessionId, setMode } = await startBusy();
    wire.send(setMode(2, 'b'), { id, method, params: { sessionId } });

    expect((await wire.answerTo(1)).result).toEqual(CANCELLED);
  });

  it('is answered "cancelled" even if the prompt is then withdrawn too [V1-22]', async () => {
    const { wire, sessionId } = await startBusy();
    wire.send(cancelNotification(sessionId), {
      method: '$/cancel_request',
      params: { requestId: 1 },
    });

    expect((await wire.answerTo(1)).result).toEqual(CANCELLED);
  });

  it('covers a permission request that crossed it on the wire [CLI-3]', async () => {
    let promptId: unknown;
    const agent = scriptedAgent({
      'session/prompt': (id) => ((promptId = id), []),
      'session/cancel': () => [
        { id: 'late', method: 'session/request_permission', params: PERMISSION },
        { id: promptId, result: CANCELLED },
      ],
      _sync: (id) => [{ id, result: {} }],
    });
    const client = await AcpClient.connect(agent, { onPermission: () => 'allow' });
    const session = await client.newSession({ cwd: '/w' });
    const turn = session.prompt('go');
    await session.cancel();
    await turn;
    await client.request('_sync');

    const { result } = agent.received.find(({ id }) => id === 'late')!;
    expect(result).toEqual({ outcome: { outcome: 'cancelled' } });
  });
});

describe('a request that is withdrawn while it waits behind another', () => {
  it('gets -32800, and never runs [RPC-11]', async () => {
    const { wire, sessionId, ran, setMode, release } = await startBusy();
    wire.send(
      cancelNotification(sessionId),
      setMode(2, 'b'),
      setMode(3, 'c'),
      promptRequest(4, sessionId, 'withdrawn'),
      ...[3, 4].map((requestId) => ({ method: '$/cancel_request', params: { requestId } })),
    );
    await wire.answerTo(1);
    release();

    for (const id of [3, 4]) expect((await wire.answerTo(id)).error.code).toBe(-32800);
    expect(ran).toEqual(['first', 'b']);
  });
});
