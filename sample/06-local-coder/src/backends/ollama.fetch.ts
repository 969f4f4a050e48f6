import { toArguments } from '../model/json.js';
import { repairLines } from './line.repair.js';

interface Message {
  content?: unknown;
  tool_calls?: { id?: string; function: { name: string; arguments?: unknown } }[];
  tool_call_id?: string;
  tool_name?: string;
}

interface Chunk {
  error?: string;
  done?: boolean;
  message?: Message;
}

/** Closes the gaps between `ollama-ai-provider-v2` and the API as Ollama documents it. */
export const ollamaFetch: typeof fetch = async (url, init) => {
  const body = repairRequest(init?.body as string);
  return repairLines(await fetch(url, { ...init, body }), repairChunk);
};

function repairRequest(body: string): string {
  const request = JSON.parse(body) as { think?: boolean; messages: Message[] };
  delete request.think; // The provider turns thinking off unasked; leave that to the model.

  const calls = request.messages.flatMap((message) => message.tool_calls ?? []);
  for (const message of request.messages) {
    // The provider sends `[]` for an image without words, which Ollama rejects.
    if (typeof message.content !== 'string') message.content = '';
    // Ollama's templates pair a result with its call by name.
    if (message.tool_call_id) {
      message.tool_name = calls.find(({ id }) => id === message.tool_call_id)?.function.name;
    }
  }
  return JSON.stringify(request);
}

/** The provider skips any line that it does not expect, errors included, and goes on. */
function repairChunk(line: string): string {
  if (!line.trim()) return line;
  const { error, message, ...rest } = JSON.parse(line) as Chunk;
  if (error) throw new Error(error);

  for (const call of message?.tool_calls ?? []) {
    call.function.arguments = toArguments(call.function.arguments) ?? {};
  }
  const empty = { role: 'assistant', content: '' };
  const known = { model: '', created_at: new Date().toISOString(), ...rest };
  const said = { ...known, done: false, message: { ...empty, ...message } };
  // It ends the text before it reads the last line's message, so that gets a line of its own.
  const lines = rest.done ? [said, { done_reason: 'stop', ...known, message: empty }] : [said];
  return lines.map((one) => JSON.stringify(one)).join('\n');
}
