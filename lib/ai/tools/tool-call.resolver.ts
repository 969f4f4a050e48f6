import type { AcpRequest } from '../../context/acp-request.js';
import { ToolCall } from '../../context/tool-call.js';
import { AcpArgumentResolver, type AcpParameter } from '../../decorators/plugin.decorator.js';
import { TOOL_METADATA } from './tool.decorator.js';

/** Gives a `@Tool` method its running `ToolCall`. */
@AcpArgumentResolver()
export class ToolCallResolver implements AcpArgumentResolver {
  readonly calls = new WeakMap<AcpRequest, ToolCall>();

  supports({ type, target, propertyKey }: AcpParameter): boolean {
    return (
      type === ToolCall &&
      Reflect.hasMetadata(TOOL_METADATA, target.prototype as object, propertyKey)
    );
  }

  resolve(_: AcpParameter, request: AcpRequest): ToolCall | undefined {
    return this.calls.get(request);
  }
}
