import { randomUUID } from 'node:crypto';
import type { AcpClientRef, PromptContext } from 'nestjs-acp';
import type { TurnResult } from 'nestjs-acp/client';

/** Has another agent work on `text`, and passes its updates and questions on to our own client. */
export async function delegate(
  turn: PromptContext,
  agent: AcpClientRef,
  text: string,
): Promise<TurnResult> {
  // Two agents may use the same id for a tool call, and our client must tell them apart.
  const prefix = randomUUID();
  const own = <Call extends { toolCallId: string }>(call: Call): Call => ({
    ...call,
    toolCallId: `${prefix}:${call.toolCallId}`,
  });

  const session = await agent.newSession({ cwd: turn.session.cwd });
  try {
    return await session.prompt(text, {
      signal: turn.signal,
      onUpdate(update) {
        switch (update.sessionUpdate) {
          case 'agent_message_chunk':
            return turn.sendMessage(update.content);
          case 'agent_thought_chunk':
            return turn.sendThought(update.content);
          case 'tool_call':
          case 'tool_call_update':
            return turn.send(own(update));
        }
      },
      async onPermission({ toolCall, options }, { signal }) {
        const params = { toolCall: own(toolCall), options };
        const { outcome } = await turn.client.request('session/request_permission', params, {
          signal,
        });
        return outcome.outcome === 'selected' ? { optionId: outcome.optionId } : 'cancel';
      },
    });
  } finally {
    await session.close();
  }
}
