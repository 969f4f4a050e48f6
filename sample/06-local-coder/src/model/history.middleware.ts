import type { LanguageModelMiddleware } from 'ai';
import { ModelError } from 'nestjs-acp/ai';
import type { Model } from '../backends/backend.js';
import type { CoderConfig } from '../config/coder.config.js';
import { clip } from '../tools/clip.js';

type Message = Parameters<Model['doStream']>[0]['prompt'][number];

/** Tokenizers differ. Code takes a little more than this, so the estimate errs on the safe side. */
const BYTES_PER_TOKEN = 3;
const IMAGE_BYTES = 1000 * BYTES_PER_TOKEN;
const MIN_RESULT_LENGTH = 500;

/**
 * Leaves out of each request what the context has no room for. The session keeps all of it. Left
 * alone, Ollama would cut the request silently and other servers would refuse it.
 */
export function fitHistory({ contextSize, maxOutputTokens }: CoderConfig): LanguageModelMiddleware {
  return {
    specificationVersion: 'v3',
    async transformParams({ params }) {
      const system = params.prompt.filter(({ role }) => role === 'system');
      const turns = splitBefore(
        'user',
        params.prompt.filter(({ role }) => role !== 'system'),
      );
      const [prompt, ...answer] = turns.pop() ?? [];
      if (sizeOf(prompt) > contextSize * BYTES_PER_TOKEN) {
        throw new ModelError('bad_request', `The prompt is too long for ${contextSize} tokens`);
      }

      // What is left once the answer, the tools, the instructions and the prompt have their room.
      const room =
        (contextSize - maxOutputTokens) * BYTES_PER_TOKEN - sizeOf([params.tools, system, prompt]);
      // A step is an assistant's message with the results of its calls, and stays whole or goes.
      const steps = splitBefore('assistant', answer);
      const lastStep = clipResults(steps.pop() ?? [], room);
      const current = [...newest(steps, room - sizeOf(lastStep)), ...lastStep];
      const earlier = current.length === answer.length ? newest(turns, room - sizeOf(current)) : [];
      return { ...params, prompt: [...system, ...earlier, prompt, ...current] };
    },
  };
}

function splitBefore(role: Message['role'], messages: Message[]): Message[][] {
  const groups: Message[][] = [];
  for (const message of messages) {
    if (message.role === role || groups.length === 0) groups.push([]);
    groups[groups.length - 1].push(message);
  }
  return groups;
}

/** The messages of as many of the last groups as fit. */
function newest(groups: Message[][], room: number): Message[] {
  let used = 0;
  const lastLeftOut = groups.findLastIndex((group) => (used += sizeOf(group)) > room);
  return groups.slice(lastLeftOut + 1).flat();
}

/** The model needs the results that it has just asked for, if only their beginnings. */
function clipResults(step: Message[], room: number): Message[] {
  const excess = sizeOf(step) - room;
  if (excess <= 0) return step;
  return step.map((message) => {
    if (message.role !== 'tool') return message;
    const share = 1 - excess / sizeOf(message);
    const content = message.content.map((part) => {
      if (part.type !== 'tool-result' || !('value' in part.output)) return part;
      const { value } = part.output;
      const text = typeof value === 'string' ? value : JSON.stringify(value);
      const length = Math.max(MIN_RESULT_LENGTH, Math.floor(text.length * share));
      return { ...part, output: { type: 'text' as const, value: clip(text, length) } };
    });
    return { ...message, content };
  });
}

/** In bytes, with an image at a flat rate. */
function sizeOf(value: unknown): number {
  let images = 0;
  const json = JSON.stringify(value, (_, part: { type?: unknown } | undefined) =>
    part?.type === 'file' && 'mediaType' in part ? void images++ : part,
  );
  return Buffer.byteLength(json) + images * IMAGE_BYTES;
}
