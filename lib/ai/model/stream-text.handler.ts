import { randomUUID } from 'node:crypto';
import { Inject } from '@nestjs/common';
import type { FinishReason, LanguageModelUsage } from 'ai';
import type { AcpRequest } from '../../context/acp-request.js';
import type { PromptContext, PromptOutput } from '../../context/prompt-context.js';
import { AcpReturnValueHandler } from '../../decorators/plugin.decorator.js';
import { AcpError } from '../../protocol/errors.js';
import type { SessionUpdate, StopReason } from '../../protocol/types.js';
import { AiTurnResolver } from '../ai-turn.resolver.js';
import { describeFailure } from '../tools/tool.failure.js';
import { ModelError } from './model.error.js';
import type { ModelExchange, StreamPart } from './model.exchange.js';

interface StreamTextResult {
  readonly fullStream: AsyncIterable<StreamPart>;
}

const STOP_REASONS: Partial<Record<FinishReason, StopReason>> = {
  length: 'max_tokens',
  'content-filter': 'refusal',
  'tool-calls': 'max_turn_requests', // The model wanted to go on, and `stopWhen` did not let it.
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
    const calls = new Map<string, string>();
    const stopListening = exchange?.begin();
    let ending: StopReason | undefined;
    try {
      for await (const part of result.fullStream) {
        exchange?.record(part);
        if (part.type === 'finish') ending = stopReasonOf(part);
        const output =
          part.type === 'finish-step'
            ? this.usageOf(part.usage, turn)
            : outputOf(part, calls, exchange);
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

/** Nothing if the stream stopped without the provider's saying why. */
function stopReasonOf({
  finishReason,
  rawFinishReason,
}: Extract<StreamPart, { type: 'finish' }>): StopReason | undefined {
  if (finishReason === 'error' || (finishReason === 'other' && !rawFinishReason)) return undefined;
  return STOP_REASONS[finishReason] ?? 'end_turn';
}

/** @param calls The session's id for each of the model's calls that was announced here. */
function outputOf(
  part: StreamPart,
  calls: Map<string, string>,
  exchange?: ModelExchange,
): PromptOutput | undefined {
  switch (part.type) {
    case 'text-delta':
      return part.text || undefined;
    case 'reasoning-delta':
      return part.text
        ? { sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: part.text } }
        : undefined;
    case 'file': {
      const { base64: data, mediaType: mimeType } = part.file;
      const [type] = mimeType.split('/');
      if (type === 'image' || type === 'audio') return { type, data, mimeType };
      return {
        type: 'resource',
        resource: { uri: `urn:uuid:${randomUUID()}`, blob: data, mimeType },
      };
    }
    case 'source':
      return part.sourceType === 'url'
        ? { type: 'resource_link', uri: part.url, name: part.title ?? part.url }
        : undefined;
    case 'tool-call':
      return exchange?.selfShowing.has(part.toolName) ? undefined : announce(part, calls);
    case 'tool-result': {
      const toolCallId = calls.get(part.toolCallId);
      if (!toolCallId || part.preliminary) return undefined;
      return {
        sessionUpdate: 'tool_call_update',
        toolCallId,
        status: 'completed',
        rawOutput: part.output,
      };
    }
    case 'tool-error': {
      if (exchange?.shown.has(part.toolCallId)) return undefined;
      const text = describeFailure(part.error);
      const failure = {
        status: 'failed',
        content: [{ type: 'content', content: { type: 'text', text } }],
      };
      const toolCallId = calls.get(part.toolCallId);
      // One of ours that a guard or its arguments stopped has not been shown yet.
      const call = toolCallId
        ? { sessionUpdate: 'tool_call_update', toolCallId }
        : announce(part, calls);
      return { ...call, ...failure } as SessionUpdate;
    }
    case 'error':
      throw part.error;
    case 'abort':
      // If the turn was cancelled, its outcome is already fixed. Otherwise it was a `timeout`.
      throw new ModelError('timeout', 'The model call was stopped before it had finished');
    default:
      return undefined;
  }
}

function announce(
  {
    toolCallId: modelId,
    toolName: name,
    input,
  }: { toolCallId: string; toolName: string; input: unknown },
  calls: Map<string, string>,
): SessionUpdate {
  const toolCallId = `call_${randomUUID()}`;
  calls.set(modelId, toolCallId);
  return {
    sessionUpdate: 'tool_call',
    toolCallId,
    title: name,
    name,
    status: 'in_progress',
    rawInput: input,
  };
}
