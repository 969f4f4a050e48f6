import type { ArgumentsHost, ExecutionContext, Type } from '@nestjs/common';
import type { AcpConnection } from './acp-connection.js';
import type { AcpRequest } from './acp-request.js';
import type { AcpSession } from './acp-session.js';
import type { PromptContext } from './prompt-context.js';

/** What `getType()` returns in an enhancer: `context.getType<AcpContextType>() === 'acp'`. */
export type AcpContextType = 'acp' | 'http' | 'ws' | 'rpc';

/** The typed view of an exception filter's `ArgumentsHost`, when its type is `'acp'`. */
export class AcpArgumentsHost {
  protected constructor(private readonly host: ArgumentsHost) {}

  static create(host: ArgumentsHost): AcpArgumentsHost {
    return new AcpArgumentsHost(host);
  }

  getRequest<Params = unknown, User = unknown>(): AcpRequest<Params, User> {
    return this.host.getArgByIndex<AcpRequest<Params, User>>(0);
  }

  getConnection(): AcpConnection {
    return this.getRequest().connection;
  }

  getSession(): AcpSession | undefined {
    return this.getRequest().session;
  }

  getTurn(): PromptContext | undefined {
    return this.getRequest().turn;
  }
}

/** The typed view of a guard's or interceptor's `ExecutionContext`, when its type is `'acp'`. */
export class AcpExecutionContext extends AcpArgumentsHost {
  private constructor(private readonly context: ExecutionContext) {
    super(context);
  }

  static override create(context: ExecutionContext): AcpExecutionContext {
    return new AcpExecutionContext(context);
  }

  /** The handler's class; the agent's, for a method that the framework serves. */
  getClass<T = unknown>(): Type<T> {
    return this.context.getClass<T>();
  }

  /** The decorated method, to read metadata from. */
  getHandler(): ReturnType<ExecutionContext['getHandler']> {
    return this.context.getHandler();
  }
}
