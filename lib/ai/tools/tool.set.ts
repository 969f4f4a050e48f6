import type { JSONSchema7, ToolSet } from 'ai';
import type { AcpRequest } from '../../context/acp-request.js';
import type { PromptContext } from '../../context/prompt-context.js';
import type { ToolCall, ToolOptions } from '../../context/tool-call.js';
import { toJson } from '../../rpc/json.js';
import type { AiSdk } from '../ai.peer.js';
import type { ModelExchange } from '../model/model.exchange.js';
import { describeFailure } from './tool.failure.js';

/** A longer result would crowd everything else out of any model's context. */
const MAX_RESULT_CHARS = 200_000;

/** `turn.tool`, with the tool's name, arguments and result filled in. */
export type ShowCall = (
  options: ToolOptions,
  body: (call: ToolCall) => Promise<unknown>,
) => Promise<unknown>;

/** A tool for the model, from the app or from an MCP server. */
export interface ModelTool {
  readonly name: string;
  readonly description?: string;
  readonly schema: JSONSchema7;
  /** @param input As the model gave it, unchecked. */
  run(input: unknown, request: AcpRequest, show: ShowCall): Promise<unknown>;
}

/** One turn's tools, for the SDK. Of two with one name, the earlier wins. */
export function toToolSet(
  sdk: AiSdk,
  tools: readonly ModelTool[],
  request: AcpRequest,
  exchange: ModelExchange,
): ToolSet {
  const turn = request.turn as PromptContext;
  const entries = tools.flatMap((tool) => {
    const { name, description, schema } = tool;
    if (exchange.selfShowing.has(name)) return [];
    exchange.selfShowing.add(name);

    const execute = async (
      input: unknown,
      { toolCallId }: { toolCallId: string },
    ): Promise<unknown> => {
      const show: ShowCall = (options, body) => {
        exchange.shown.add(toolCallId);
        return turn.tool({ name, input, ...options }, async (call) => {
          const result = await body(call);
          if (result !== undefined) await call.update({ rawOutput: bounded(result) });
          return result;
        });
      };
      try {
        await exchange.caughtUp();
        return bounded(await tool.run(input, request, show));
      } catch (cause) {
        // The SDK hands the message of what is thrown to the model, as the call's result.
        throw new Error(describeFailure(cause), { cause });
      }
    };
    return [
      [name, sdk.tool({ description, inputSchema: sdk.jsonSchema(schema), execute })] as const,
    ];
  });
  return Object.fromEntries(entries);
}

/** Plain JSON of a bounded size. */
function bounded(result: unknown): unknown {
  if (result === undefined) return 'Done.';
  const text = typeof result === 'string' ? result : toJson(result);
  if (text.length <= MAX_RESULT_CHARS) return typeof result === 'string' ? text : JSON.parse(text);
  return `${text.slice(0, MAX_RESULT_CHARS).toWellFormed()}\n[cut: ${text.length} characters in all]`;
}
