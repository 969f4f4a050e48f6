import { Inject } from '@nestjs/common';
import type { FinishReason, LanguageModelUsage } from 'ai';
import {
  AcpError,
  AcpReturnValueHandler,
  type AcpRequest,
  type PromptContext,
  type PromptOutput,
  type SessionUpdate,
  type StopReason,
} from '../../index.js';
import { AiTurnResolver } from '../ai-turn.resolver.js';
import { ModelError } from './model.error.js';
import type { StreamPart } from './model.exchange.js';
import { PartTranslator } from './part.translator.js';

interface StreamTextResult {
  readonly fullStream: AsyncIterable<StreamPart>;
}

const STOP_REASONS: Partial<Record<FinishReason, StopReason>> = {
  length: 'max_tokens',
  'content-filter': 'refusal',
};

/** Lets a prompt handler return, or yield, the result of `streamText`. */
@AcpReturnValueHandler()
export class StreamTextHandler implements AcpReturnValueHandler {
  constructor(@Inject(AiTurnResolver) private readonly turns: AiTurnResolver) {}

  supports(value: unknown, { method }: AcpRequest): boolean {
    // With `in`, since reading `fullStream` makes a copy of the stream.
    return (
      method === 'session/prompt' && typeof value === 'object' && 'fullStream' in (value as object)
    );
  }

  async *handle(result: StreamTextResult, request: AcpRequest): AsyncIterable<PromptOutput> {
    const turn = request.turn as PromptContext;
    const exchange = this.turns.exchanges.get(turn);
    const translator = new PartTranslator(exchange);
    const stopListening = exchange?.begin();
    let ending: StopReason | undefined;
    let wantsTools = false;
    try {
      for await (const part of result.fullStream) {
        exchange?.record(part);
        if (part.type === 'start-step') wantsTools = false;
        if (part.type === 'tool-call' && !part.providerExecuted) wantsTools = true;
        if (part.type === 'finish') ending = stopReasonOf(part, wantsTools);
        const output =
          part.type === 'finish-step' ? this.usageOf(part.usage, turn) : translator.outputOf(part);
        if (output === undefined) continue;
        const relayed = exchange?.relay();
        try {
          yield output;
        } finally {
          relayed?.();
        }
      }
      if (!ending)
        throw new ModelError('unknown', "The model's answer ended before it was complete");
    } catch (error) {
      throw turn.signal.aborted || error instanceof AcpError ? error : ModelError.from(error);
    } finally {
      stopListening?.();
      if (!turn.signal.aborted) exchange?.endStep(false);
    }
    // The usual ending is left unsaid, so that a generator can go on after the model.
    if (ending !== 'end_turn') yield { stopReason: ending };
  }

  private usageOf(
    { inputTokens, outputTokens }: LanguageModelUsage,
    { session }: PromptContext,
  ): SessionUpdate | undefined {
    const { contextSize } = this.turns.options;
    const size = typeof contextSize === 'function' ? contextSize(session) : contextSize;
    const used = Math.round((inputTokens ?? 0) + (outputTokens ?? 0));
    return size && used > 0 ? { sessionUpdate: 'usage_update', used, size } : undefined;
  }
}

/**
 * Nothing if the stream stopped without the provider's saying why.
 *
 * @param wantsTools Whether the last step called tools, so that only `stopWhen` kept the model
 *   from going on. The finish reason does not tell: local servers say `stop` after a call.
 */
function stopReasonOf(
  { finishReason, rawFinishReason }: Extract<StreamPart, { type: 'finish' }>,
  wantsTools: boolean,
): StopReason | undefined {
  if (finishReason === 'error' || (finishReason === 'other' && !rawFinishReason)) return undefined;
  return STOP_REASONS[finishReason] ?? (wantsTools ? 'max_turn_requests' : 'end_turn');
}
