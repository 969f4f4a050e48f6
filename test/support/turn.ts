import {
  AcpAgent,
  Prompt,
  PromptContext,
  type AcpAgentOptions,
  type SessionUpdate,
  type UpdateOf,
} from 'nestjs-acp';
import { start } from './app.js';

/** An agent whose prompt handler is `body`. */
export function agentOf(
  body: (turn: PromptContext) => unknown,
  options: Partial<AcpAgentOptions> = {},
) {
  @AcpAgent({ name: 'test', version: '1.0.0', ...options })
  class TestAgent {
    @Prompt()
    prompt(turn: PromptContext) {
      return body(turn);
    }
  }
  return TestAgent;
}

/** Runs `body` as one turn. Gives back what it returned or threw, and what the client saw. */
export async function inTurn<T>(
  body: (turn: PromptContext) => T | Promise<T>,
  script?: Parameters<typeof start>[1],
) {
  let outcome: { value?: T; error?: unknown } = {};
  const agent = agentOf(async (turn) => {
    try {
      outcome = { value: await body(turn) };
    } catch (error) {
      outcome = { error };
    }
  });
  const started = await start(agent, script);
  const result = await started.session.prompt('go');
  return { ...started, ...result, ...outcome };
}

/** The updates of one kind. */
export const ofKind = <Kind extends SessionUpdate['sessionUpdate']>(
  updates: readonly SessionUpdate[],
  kind: Kind,
) => updates.filter((update) => update.sessionUpdate === kind) as UpdateOf<Kind>[];

/** Every status that the updates give, in order. */
export const statuses = (updates: readonly SessionUpdate[]) =>
  updates.flatMap((update) => ('status' in update && update.status ? [update.status] : []));

/** The answer of a client that gives none. */
export const never = () => new Promise<never>(() => undefined);
