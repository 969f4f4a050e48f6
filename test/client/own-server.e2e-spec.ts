import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import {
  AcpAgent,
  AcpController,
  AcpModule,
  MemorySessionStore,
  Prompt,
  PromptContext,
} from 'nestjs-acp';
import { afterTest } from '../support/app.js';
import { open } from './targets.js';

@AcpAgent({ name: 'asker', version: '1.0.0' })
class AskingAgent {
  @Prompt()
  async prompt(turn: PromptContext) {
    return (await turn.askPermission('May I?')) ? turn.text : 'denied';
  }
}

@AcpController('acp')
class AgentController {}

it.each(['http', 'ws'])(
  "runs a turn on this library's server over %s, and loads it later [CLI-24]",
  async (scheme) => {
    const module = await Test.createTestingModule({
      imports: [AcpModule.forRoot({ store: new MemorySessionStore() })],
      controllers: [AgentController],
      providers: [AskingAgent],
    }).compile();
    const app = module.createNestApplication(new FastifyAdapter());
    await app.listen(0, '127.0.0.1');
    afterTest(() => app.close());
    const target = { url: `${(await app.getUrl()).replace('http', scheme)}/acp` };

    const first = await open(target, { onPermission: () => 'allow' });
    expect((await first.session.prompt('hello')).text).toBe('hello');
    await first.session.close();
    await first.client.close();

    const { client, warnings } = await open(target);
    const session = await client.loadSession(first.session.id, { cwd: '/w' });
    expect(session.replayed).toContainEqual(
      expect.objectContaining({
        sessionUpdate: 'agent_message_chunk',
        content: { type: 'text', text: 'hello' },
      }),
    );
    await session.close();
    const resumed = await client.resumeSession(session.id, { cwd: '/w' });
    expect((await resumed.prompt('again')).text).toBe('denied');
    await expect(client.loadSession('none', { cwd: '/w' })).rejects.toMatchObject({ code: -32002 });
    expect(warnings).toEqual([]);
  },
);
