// An agent on the official SDK, which shares no code with this library. The prompt's first word
// says what it does. Run as a program, it serves stdio.
import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { agent, ndJsonStream, RequestError } from '@agentclientprotocol/sdk';

const chunk = (text) => ({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
const OPTIONS = [
  { optionId: 'yes', name: 'Allow', kind: 'allow_once' },
  { optionId: 'no', name: 'Reject', kind: 'reject_once' },
];

export function createAgent() {
  const cancels = new EventTarget();
  let sessions = 0;

  async function prompt({ params: { sessionId, prompt }, client }) {
    const [, word, rest] = /^(\S*) ?(.*)$/s.exec(prompt[0].text);
    const send = (update, id = sessionId) =>
      client.notify('session/update', { sessionId: id, update });
    const ask = async (toolCall, id = sessionId) => {
      const params = { sessionId: id, toolCall, options: OPTIONS };
      const { outcome } = await client.request('session/request_permission', params);
      return outcome.optionId ?? outcome.outcome;
    };
    switch (word) {
      case 'count':
        for (let i = 0; i < Number(rest); i++) await send(chunk(`${i} `));
        break;
      case 'edit': {
        const call = { toolCallId: 't', title: rest ? JSON.parse(rest) : 'Edit a.txt' };
        const diff = { type: 'diff', path: '/w/a.txt', oldText: 'a\nold\n', newText: 'a\nnew\n' };
        await send({ sessionUpdate: 'tool_call', ...call, content: [diff] });
        const answer = await ask({ toolCallId: 't' });
        if (answer === 'cancelled') return { stopReason: answer };
        const status = answer === 'yes' ? 'completed' : 'failed';
        await send({ sessionUpdate: 'tool_call_update', toolCallId: 't', status });
        await send(chunk(answer));
        break;
      }
      case 'delegate':
        await send({ sessionUpdate: 'subagent_update', sessionId: 'child' });
        await send(chunk(await ask({ toolCallId: 'c' }, 'child')));
        break;
      case 'wait': {
        const cancelled = once(cancels, sessionId);
        await send({ sessionUpdate: 'tool_call', toolCallId: 'w', title: 'Wait' });
        await send(chunk('waiting'));
        await cancelled;
        return { stopReason: 'cancelled' };
      }
      case 'call': {
        const [method, params] = JSON.parse(rest);
        const answer = await client
          .request(method, { sessionId, ...params })
          .catch(({ code, message }) => ({ code, message }));
        await send(chunk(JSON.stringify(answer)));
        break;
      }
      case 'send':
        for (const update of JSON.parse(rest)) await send(update);
        break;
      case 'stop':
        return { stopReason: rest };
      case 'fail':
        throw new RequestError(4001, JSON.parse(rest));
      case 'env':
        await send(chunk(process.env[rest] ?? 'unset'));
        break;
      case 'crash':
        await send(chunk('last words'));
        process.stderr.write('out of cheese\n', () => process.exit(3));
        return new Promise(() => {});
      default:
        await send(chunk(`<${prompt[0].text}>`));
    }
    return { stopReason: 'end_turn' };
  }

  return agent({ name: 'sdk' })
    .onRequest('initialize', () => ({
      protocolVersion: 1,
      agentInfo: { name: 'sdk', version: '1.0.0' },
      agentCapabilities: { loadSession: true, sessionCapabilities: { close: {}, list: {} } },
      authMethods: [
        { type: 'terminal', id: 'tui', name: 'Log in', args: ['login'], env: { WHO: 'ada' } },
      ],
    }))
    .onRequest('session/new', () => {
      if (process.env.NEEDS_LOGIN) throw RequestError.authRequired();
      return { sessionId: `s${sessions++}` };
    })
    .onRequest('session/load', async ({ params: { sessionId }, client }) => {
      for (let i = 0; i < 500; i++) {
        await client.notify('session/update', { sessionId, update: chunk('x'.repeat(1000)) });
      }
      return {};
    })
    .onRequest('session/list', ({ params }) => ({ sessions: [], nextCursor: `${params.cursor}+` }))
    .onRequest('session/close', () => ({}))
    .onRequest('session/prompt', prompt)
    .onNotification('session/cancel', ({ params }) => {
      cancels.dispatchEvent(new Event(params.sessionId));
    });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  if (process.argv[2] === 'login') {
    console.log(`Welcome, ${process.env.WHO}`);
    process.exit(Number(process.env.LOGIN_EXIT ?? 0));
  }
  if (process.env.BANNER) console.log(process.env.BANNER);
  createAgent().connect(
    ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)),
  );
}
