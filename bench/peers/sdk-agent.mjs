import { randomUUID } from 'node:crypto';
import { agent } from '@agentclientprotocol/sdk';

export const sdkAgent = agent({ name: 'bench' })
  .onRequest('initialize', () => ({ protocolVersion: 1 }))
  .onRequest('session/new', () => ({ sessionId: randomUUID() }))
  .onRequest('session/prompt', async ({ params, client }) => {
    const [{ text }] = params.prompt;
    const chunks = text.startsWith('stream ') ? Number(text.slice(7)) : undefined;
    for (let i = 0; i < (chunks ?? 1); i++) {
      const content = { type: 'text', text: chunks ? `${i} ` : `${text.length}` };
      const update = { sessionUpdate: 'agent_message_chunk', content };
      await client.notify('session/update', { sessionId: params.sessionId, update });
    }
    return { stopReason: 'end_turn' };
  });
