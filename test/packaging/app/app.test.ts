// Run by the Jest of a CommonJS project, with no flags.
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test, type TestingModuleBuilder } from '@nestjs/testing';
import { streamText } from 'ai';
import { convertArrayToReadableStream, MockLanguageModelV3 } from 'ai/test';
import { IsString } from 'class-validator';
import { AcpAgent, AcpModule, AcpPeerError, Prompt, PromptContext } from 'nestjs-acp';
import { AcpAiModule, AiTurn } from 'nestjs-acp/ai';
import { AcpClient } from 'nestjs-acp/client';
import { SqliteSessionStore } from 'nestjs-acp/sqlite';
import { MockAcpClient } from 'nestjs-acp/testing';
import { AppModule } from './app.module.js';

let app: { close(): Promise<void> };
afterEach(() => app.close());

async function start(
  builder: TestingModuleBuilder = Test.createTestingModule({ imports: [AppModule] }),
) {
  const module = (app = await builder.compile());
  const client = await MockAcpClient.connect(module, {
    form: { action: 'accept', content: { name: 'Ada' } },
  });
  return { client, session: await client.newSession() };
}

it('runs a turn of an agent that a factory made', async () => {
  const { session } = await start();
  expect(await session.prompt('Ada')).toMatchObject({ text: 'Hello, Ada!' });
});

it.each([
  ["a method's guard", 'Mallory'],
  ['a global, request-scoped guard', 'Trudy'],
])('lets %s refuse a turn', async (_, name) => {
  const { session } = await start();
  const error = await session.prompt(name).catch((error: unknown) => error);
  expect(error).toBeInstanceOf(AcpPeerError);
  expect(error).toMatchObject({ message: expect.stringContaining('Forbidden') });
});

it('makes request-scoped providers for each call, inside an interceptor', async () => {
  const { client } = await start();
  for (const instance of [1, 2]) {
    expect(await client.rawRequest('_app/call', { word: 'hi' })).toEqual({
      wrapped: { word: 'hi', method: '_app/call', instance },
    });
  }
});

it.each(['http', 'ws'])('serves an @AcpController on Fastify over %s', async (scheme) => {
  const module = await Test.createTestingModule({ imports: [AppModule] }).compile();
  const server = (app = module.createNestApplication(new FastifyAdapter()));
  await server.listen(0, '127.0.0.1');
  const client = await AcpClient.connect({
    url: `${(await server.getUrl()).replace('http', scheme)}/teams/a/acp`,
  });
  const session = await client.newSession({ cwd: '/w' });
  expect(await session.prompt('Ada')).toMatchObject({ text: 'Hello, Ada!' });
  await client.close();
});

it('loads the optional peers for a form, a model and a store', async () => {
  class Person {
    @IsString()
    name!: string;
  }

  const model = new MockLanguageModelV3({
    doStream: async () => ({
      stream: convertArrayToReadableStream([
        { type: 'text-start', id: '1' },
        { type: 'text-delta', id: '1', delta: ', hello!' },
        { type: 'text-end', id: '1' },
        {
          type: 'finish',
          finishReason: { unified: 'stop', raw: 'stop' },
          usage: { inputTokens: {} as never, outputTokens: {} as never },
        },
      ]),
    }),
  });

  @AcpAgent({ name: 'model', version: '1.0.0' })
  class ModelAgent {
    @Prompt()
    async *prompt(turn: PromptContext, ai: AiTurn) {
      yield (await turn.elicit({ message: 'Who?', form: Person })).content?.name;
      yield streamText({ ...ai, model });
    }
  }

  const store = new SqliteSessionStore('sessions.db');
  const { client, session } = await start(
    Test.createTestingModule({
      imports: [AcpModule.forRoot({ store }), AcpAiModule.forRoot()],
      providers: [ModelAgent],
    }),
  );
  expect(await session.prompt('Hi')).toMatchObject({ text: 'Ada, hello!' });
  expect(await client.rawRequest('session/list', {})).toMatchObject({ sessions: [{}] });
});
