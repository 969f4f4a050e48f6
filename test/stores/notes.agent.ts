import { AcpAgent, Prompt, PromptContext, type SessionUpdate } from 'nestjs-acp';
import { MockAcpClient } from 'nestjs-acp/testing';
import { boot } from '../support/app.js';

type State = { turns: number; extra: unknown };
type Script = (turn: PromptContext<State>) => unknown;

/** An agent that counts its turns, and echoes unless `scripts` has the prompt. */
export function notesAgent(scripts: Record<string, Script> = {}, name = 'notes') {
  @AcpAgent({
    name,
    version: '1.0.0',
    mcpHttp: true,
    additionalDirectories: true,
    modes: [
      { id: 'ask', name: 'Ask' },
      { id: 'code', name: 'Code' },
    ],
    configOptions: [{ id: 'model', name: 'Model', options: ['fast', 'smart'] }],
  })
  class NotesAgent {
    @Prompt({ image: true })
    prompt(turn: PromptContext<State>) {
      turn.session.state.turns = (turn.session.state.turns ?? 0) + 1;
      if (turn.text === 'state') return JSON.stringify(turn.session.state);
      if (turn.text === 'memory') return turn.session.memory.read().then(JSON.stringify);
      return Object.hasOwn(scripts, turn.text) ? scripts[turn.text](turn) : `re: ${turn.text}`;
    }
  }
  return NotesAgent;
}

/** Boots an app, and returns the way to connect a client to it. */
export async function serve(...args: Parameters<typeof boot>) {
  const app = await boot(...args);
  const connect = (script?: Parameters<typeof MockAcpClient.connect>[1]) =>
    MockAcpClient.connect(app, { timeoutMs: 20_000, ...script });
  return Object.assign(connect, { app });
}

/** The text of each message. Live chunks have no id, and count as one. */
export function messagesOf(updates: readonly SessionUpdate[]) {
  const messages = new Map<unknown, string>();
  for (const update of updates) {
    const kind = update.sessionUpdate;
    if (kind !== 'user_message_chunk' && kind !== 'agent_message_chunk') continue;
    const text = update.content.type === 'text' ? update.content.text : `[${update.content.type}]`;
    messages.set(update.messageId, (messages.get(update.messageId) ?? '') + text);
  }
  return [...messages.values()];
}

export const NOT_FOUND = { code: -32002 };
