// The ceiling: a loop that parses and serialises, checks nothing, and cannot be cancelled.
import { writeSync } from 'node:fs';

let pending = '';
let partial = '';
let sessions = 0;

function write(message, isLast) {
  pending += `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`;
  if (isLast || pending.length >= 32_768) {
    writeSync(1, pending);
    pending = '';
  }
}

function turn({ sessionId, prompt: [{ text }] }) {
  const chunks = text.startsWith('stream ') ? Number(text.slice(7)) : undefined;
  for (let i = 0; i < (chunks ?? 1); i++) {
    const content = { type: 'text', text: chunks ? `${i} ` : `${text.length}` };
    const update = { sessionUpdate: 'agent_message_chunk', content };
    write({ method: 'session/update', params: { sessionId, update } });
  }
  return { stopReason: 'end_turn' };
}

const METHODS = {
  initialize: () => ({ protocolVersion: 1 }),
  'session/new': () => ({ sessionId: String(++sessions).padStart(36, '0') }),
  'session/prompt': turn,
};

process.stdin.setEncoding('utf8').on('data', (text) => {
  const lines = text.split('\n');
  lines[0] = partial + lines[0];
  partial = lines.pop();
  lines.forEach((line, index) => {
    const { id, method, params } = JSON.parse(line);
    write({ id, result: METHODS[method](params) }, index === lines.length - 1);
  });
});
