import { isObject, parseJson } from '../model/json.js';
import { repairLines } from './line.repair.js';

interface CallDelta {
  index?: number;
  function?: { name?: string; arguments?: unknown };
}

interface Chunk {
  choices?: { delta?: { tool_calls?: CallDelta[] } }[];
}

/** Mends the tool calls of servers that only nearly follow OpenAI's format. */
export const openAiFetch: typeof fetch = async (url, init) => {
  const repairCall = callRepairer();
  return repairLines(await fetch(url, init), (line) => {
    if (!line.startsWith('data:') || !line.includes('"tool_calls"')) return line;
    const chunk = parseJson(line.slice('data:'.length)) as Chunk | undefined;
    chunk?.choices?.[0]?.delta?.tool_calls?.forEach(repairCall);
    return chunk ? `data: ${JSON.stringify(chunk)}` : line;
  });
};

function callRepairer(): (delta: CallDelta) => void {
  /** The latest call under each of the server's indexes. */
  const calls = new Map<number, { index: number; json: string }>();
  let count = 0;
  return (delta) => {
    const { index, function: called = {} } = delta;
    if (isObject(called.arguments)) called.arguments = JSON.stringify(called.arguments);
    if (typeof index !== 'number') return;

    // Where every call has index 0, a name after complete arguments is what starts the next one.
    let call = calls.get(index);
    if (!call || (called.name && parseJson(call.json))) call = { index: count++, json: '' };
    calls.set(index, call);
    if (typeof called.arguments === 'string') call.json += called.arguments;
    delta.index = call.index;
  };
}
