import { setImmediate } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { ModelMessage } from 'ai';
import fc from 'fast-check';
import { MemorySessionStore, PromptContext } from 'nestjs-acp';
import { Tool } from 'nestjs-acp/ai';
import { never } from '../support/turn.js';
import { call, finish, outline, prose, says, startAi, type Step } from './model.js';

const idsOf = (message: ModelMessage | undefined, type: string) =>
  Array.isArray(message?.content)
    ? message.content.flatMap((part) =>
        part.type === type ? [(part as { toolCallId: string }).toolCallId] : [],
      )
    : [];

describe('cancelling a model turn', () => {
  it('aborts the request, and remembers what was said so far', async () => {
    const { session, request, memory } = await startAi([
      [...prose('text', 'Half').slice(0, 2), never],
    ]);
    const turn = session.prompt('hi');
    await session.nextUpdate('agent_message_chunk');
    void session.cancel();
    expect(await turn).toMatchObject({ stopReason: 'cancelled' });
    expect(request().abortSignal?.aborted).toBe(true);
    expect(outline(await memory())).toEqual(['user: hi', 'assistant: Half']);
  });

  it('never leaves a call without its result, wherever a cancel or a failure falls', async () => {
    let countdown = 0;
    let cancel: () => unknown;
    /** A point at which the turn may be cancelled. */
    const point = async () => {
      if (countdown-- === 0) cancel();
      await setImmediate();
    };

    @Injectable()
    class Tools {
      @Tool({ description: 'Works' })
      async plain() {
        await point();
        return 'plain';
      }

      @Tool({ description: 'Asks', permission: true, preview: () => point().then(() => ({})) })
      async asks(turn: PromptContext) {
        await point();
        turn.signal.throwIfAborted();
      }

      @Tool({ description: 'Fails' })
      async fails() {
        await point();
        throw new Error('no');
      }
    }

    const steps: Step[] = [];
    const { client, request } = await startAi(steps, {
      providers: [Tools],
      options: { store: new MemorySessionStore() },
      permission: () => point().then(() => 'allow' as const),
      extra: () => ({ onStepFinish: point }),
    });
    const piece = fc.constantFrom('text', 'reasoning', 'plain', 'asks', 'fails', 'unknown');
    const step = fc.record({
      pieces: fc.array(piece, { minLength: 1, maxLength: 4 }),
      breaks: fc.nat(7),
    });
    const seen = new Set<string>();

    const property = fc.asyncProperty(
      fc.array(step, { minLength: 1, maxLength: 3 }),
      fc.nat(25),
      async (script, at) => {
        const session = await client.newSession();
        [countdown, cancel] = [at, () => session.cancel()];
        for (const { pieces, breaks } of script) {
          const parts = pieces.flatMap((one) =>
            one === 'text' || one === 'reasoning' ? prose(one, 'x') : [call(one)],
          );
          parts.push(breaks === 0 ? { type: 'error', error: new Error('broke') } : finish());
          steps.push(parts.flatMap((part) => [point, part]));
        }
        seen.add(
          await session.prompt('go').then(
            ({ stopReason }) => stopReason,
            () => 'error',
          ),
        );

        // What was stored is what counts, so the next turn runs on a loaded session.
        countdown = -1;
        steps.splice(0, Infinity, says('next'));
        await session.close();
        const loaded = await client.loadSession(session.id);
        expect(await loaded.prompt('again')).toMatchObject({ text: 'next' });
        const messages = request().prompt as ModelMessage[];
        for (let index = 0; index < messages.length; index++) {
          expect(idsOf(messages[index], 'tool-result')).toEqual(
            idsOf(messages[index - 1], 'tool-call'),
          );
        }
        const ids = messages.flatMap((message) => idsOf(message, 'tool-call'));
        expect(new Set(ids).size).toBe(ids.length);
        if (JSON.stringify(messages).includes('The turn ended before')) seen.add('unanswered');
        await loaded.close();
      },
    );
    await fc.assert(property, { seed: 8, numRuns: 100 });
    expect([...seen].sort()).toEqual(['cancelled', 'end_turn', 'error', 'unanswered']);
  });
});
