import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import type { Type } from '@nestjs/common';
import { Test, type TestingModule } from '@nestjs/testing';
import {
  AcpAgent,
  AcpError,
  AcpModule,
  CloseSession,
  ExtRequest,
  Principal,
  Prompt,
  PromptContext,
} from 'nestjs-acp';
import { MockAcpClient } from 'nestjs-acp/testing';

@AcpAgent({ name: 'copier', version: '1.0.0' })
class CopierAgent {
  closedSessions = 0;

  @Prompt()
  async *prompt(turn: PromptContext) {
    if (turn.text === 'fail') throw new AcpError(4001, 'Overloaded', { retry: true });
    if (turn.text === 'wait') {
      const aborted = once(turn.signal, 'abort');
      yield 'Waiting';
      await aborted;
      return;
    }
    await turn.writeFile('b.txt', await turn.readFile('a.txt'));
    yield 'Copied';
  }

  @CloseSession()
  async onClose() {
    await setImmediate();
    this.closedSessions++;
  }
}

@AcpAgent({ name: 'doorman', version: '1.0.0' })
class DoormanAgent {
  @Prompt()
  prompt() {}

  @ExtRequest('_door/who')
  who(@Principal() principal: unknown) {
    return { principal };
  }
}

describe('MockAcpClient with a testing module', () => {
  let module: TestingModule;
  const boot = async (...providers: Type[]) =>
    (module = await Test.createTestingModule({
      imports: [AcpModule.forRoot()],
      providers,
    }).compile());
  afterEach(() => module.close());

  it('runs a turn over scripted files', async () => {
    const client = await MockAcpClient.connect(await boot(CopierAgent), {
      files: { 'a.txt': 'x' },
    });
    const session = await client.newSession();
    expect(await session.prompt('copy')).toMatchObject({ text: 'Copied', stopReason: 'end_turn' });
    expect(client.files['/workspace/b.txt']).toBe('x');
  });

  it('cancels a turn once it has begun', async () => {
    const session = await (await MockAcpClient.connect(await boot(CopierAgent))).newSession();
    const answer = session.prompt('wait');
    await session.nextUpdate('agent_message_chunk');
    await session.cancel();
    await expect(answer).resolves.toMatchObject({ stopReason: 'cancelled' });
  });

  it("rejects with the agent's code and data", async () => {
    const session = await (await MockAcpClient.connect(await boot(CopierAgent))).newSession();
    await expect(session.prompt('fail')).rejects.toMatchObject({
      code: 4001,
      data: { retry: true },
    });
  });

  it("waits for the agent's hooks when it closes", async () => {
    const client = await MockAcpClient.connect(await boot(CopierAgent));
    await client.newSession();
    await client.close();
    expect(module.get(CopierAgent).closedSessions).toBe(1);
  });

  it('says what is missing if it is given no compiled module, or one that serves no agent', async () => {
    const builder = Test.createTestingModule({});
    for (const target of [builder, builder.compile(), CopierAgent]) {
      await expect(MockAcpClient.connect(target as never)).rejects.toThrow('a compiled module');
    }
    module = await Test.createTestingModule({}).compile();
    await expect(MockAcpClient.connect(module)).rejects.toThrow('Add AcpModule.forRoot()');
  });

  it('talks to the agent that it names, as the principal that it names', async () => {
    const principal = { id: 'ada' };
    await boot(CopierAgent, DoormanAgent);
    const client = await MockAcpClient.connect(module, { agent: DoormanAgent, principal });
    expect(await client.request('_door/who')).toEqual({ principal });
  });
});
