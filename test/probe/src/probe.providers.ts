import {
  Injectable,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
  type OnApplicationShutdown,
} from '@nestjs/common';
import {
  AcpArgumentResolver,
  AcpExecutionContext,
  type AcpContextType,
  type AcpParameter,
  type AcpRequest,
} from 'nestjs-acp';
import type { Observable } from 'rxjs';

@Injectable()
export class CallCounter implements NestInterceptor {
  readonly calls: Record<string, number> = {};

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    if (context.getType<AcpContextType>() === 'acp') {
      const { method } = AcpExecutionContext.create(context).getRequest();
      this.calls[method] = (this.calls[method] ?? 0) + 1;
    }
    return next.handle();
  }
}

export class ClientName {
  constructor(readonly value: string | undefined) {}
}

@AcpArgumentResolver()
export class ClientNameResolver implements AcpArgumentResolver {
  supports({ type }: AcpParameter): boolean {
    return type === ClientName;
  }

  resolve(_: AcpParameter, { connection }: AcpRequest): ClientName {
    return new ClientName(connection.clientInfo?.name);
  }
}

/** Does what careless libraries do: prints while booting, and keeps the process alive. */
@Injectable()
export class NoisyService implements OnApplicationShutdown {
  constructor() {
    console.log('probe: constructed');
    setInterval(() => undefined, 60_000);
  }

  onApplicationShutdown(): void {
    console.error('probe: shutdown');
  }
}
