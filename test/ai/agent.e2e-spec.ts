import { Injectable } from '@nestjs/common';
import { IsString } from 'class-validator';
import { Params, PromptContext } from 'nestjs-acp';
import { Tool } from 'nestjs-acp/ai';
import { ofKind, statuses } from '../support/turn.js';
import { call, calls, outline, prose, says, startAi } from './model.js';

class PathDto {
  @IsString() path!: string;
}

@Injectable()
class Files {
  @Tool({ description: 'Reads a file', kind: 'read', permission: true })
  read(@Params() { path }: PathDto, turn: PromptContext) {
    return turn.readFile(path);
  }
}

describe('an agent on streamText', () => {
  it('streams the answer, and remembers it in the next turn', async () => {
    const { session, request } = await startAi([says('Hel', 'lo')]);
    expect(await session.prompt('hi')).toMatchObject({ text: 'Hello', stopReason: 'end_turn' });
    await session.prompt('again');
    expect(outline(request().prompt)).toEqual(['user: hi', 'assistant: Hello', 'user: again']);
  });

  it('shows a call after the text before it, asks, and gives the model the result', async () => {
    const { session, client, results, memory } = await startAi(
      [calls(...prose('text', 'Let me ', 'look.'), call('read', { path: 'a.txt' })), says('Done')],
      { providers: [Files], files: { 'a.txt': 'alpha' }, permission: 'allow' },
    );
    const { updates, stopReason } = await session.prompt('read it');

    expect(stopReason).toBe('end_turn');
    const kinds = updates.map(({ sessionUpdate }) => sessionUpdate);
    expect(
      kinds.slice(kinds.indexOf('tool_call')).filter((kind) => /chunk/.test(kind)),
    ).toHaveLength(1);
    expect(ofKind(updates, 'tool_call')).toMatchObject([
      { title: 'read', kind: 'read', rawInput: { path: 'a.txt' } },
    ]);
    expect(statuses(updates)).toEqual(['pending', 'in_progress', 'completed']);
    expect(client.requestsTo('session/request_permission')).toHaveLength(1);
    expect(results()).toEqual([{ type: 'text', value: 'alpha' }]);
    expect(outline(await memory())).toEqual([
      'user: read it',
      'assistant: Let me look.<tool-call read>',
      'tool: <tool-result read>',
      'assistant: Done',
    ]);
  });
});
