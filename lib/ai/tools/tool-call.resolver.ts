import { AcpArgumentResolver, ToolCall, type AcpParameter, type AcpRequest } from '../../index.js';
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
