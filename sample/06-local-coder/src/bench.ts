import { streamText, type LanguageModel } from 'ai';
import type { Backend } from './backends/backend.js';
import type { CoderConfig } from './config/coder.config.js';
import { withRemedy } from './model/remedy.js';

const RUNS = 5;
const TASK = 'Write a TypeScript function that merges two sorted arrays, and explain it.';

interface Timing {
  readonly firstTokenMs: number;
  readonly tokensPerSecond: number;
}

/** Prints how fast the model answers, and returns the process's exit code. */
export async function bench(backend: Backend, config: CoderConfig): Promise<number> {
  const reasonOf = (error: unknown): string => withRemedy(error, config).message;
  let model: LanguageModel;
  try {
    const [id] = await backend.modelIds();
    model = backend.model(id);
    console.log(`${id} at ${config.baseUrl}`);
    await measure(model, 0); // The first request also loads the model.
  } catch (error) {
    console.error(`The warm-up failed. ${reasonOf(error)}`);
    return 1;
  }

  const timings: Timing[] = [];
  for (let run = 1; run <= RUNS; run++) {
    try {
      const timing = await measure(model, run);
      timings.push(timing);
      console.log(`Run ${run}: ${format(timing)}`);
    } catch (error) {
      console.log(`Run ${run} failed, and is left out. ${reasonOf(error)}`);
    }
  }
  if (timings.length === 0) return 1;

  const firstTokenMs = median(timings.map((timing) => timing.firstTokenMs));
  const tokensPerSecond = median(timings.map((timing) => timing.tokensPerSecond));
  console.log(`Median of ${timings.length} runs: ${format({ firstTokenMs, tokensPerSecond })}`);
  return 0;
}

async function measure(model: LanguageModel, run: number): Promise<Timing> {
  const start = performance.now();
  // The number comes first, so that the server cannot answer from its prompt cache.
  const prompt = `${run}. ${TASK}`;
  const { fullStream } = streamText({ model, prompt, maxRetries: 0, onError: () => undefined });
  const arrivals: number[] = [];
  let tokens = 0;
  for await (const part of fullStream) {
    if (part.type === 'error') throw part.error;
    if (part.type === 'finish') tokens = part.totalUsage.outputTokens ?? 0;
    if (part.type === 'text-delta' || part.type === 'reasoning-delta') {
      arrivals.push(performance.now());
    }
  }
  if (arrivals.length < 2) throw new Error('its answer was too short to time');
  if (!tokens) throw new Error('the server did not count its tokens');

  const seconds = (arrivals[arrivals.length - 1] - arrivals[0]) / 1000;
  // The first token was made before that span began.
  return { firstTokenMs: arrivals[0] - start, tokensPerSecond: (tokens - 1) / seconds };
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

function format({ firstTokenMs, tokensPerSecond }: Timing): string {
  return `${firstTokenMs.toFixed(0)} ms to first token, ${tokensPerSecond.toFixed(1)} tokens/s`;
}
