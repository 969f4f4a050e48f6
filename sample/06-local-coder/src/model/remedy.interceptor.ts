import {
  Injectable,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { ModelError } from 'nestjs-acp/ai';
import { catchError, type Observable } from 'rxjs';
import { CoderConfig } from '../config/coder.config.js';
import { withRemedy } from './remedy.js';

/** An interceptor spans the whole turn, so this also sees a stream that fails midway. */
@Injectable()
export class RemedyInterceptor implements NestInterceptor {
  constructor(private readonly config: CoderConfig) {}

  intercept(_: ExecutionContext, next: CallHandler): Observable<unknown> {
    return next.handle().pipe(
      catchError((error: unknown) => {
        throw error instanceof ModelError ? withRemedy(error, this.config) : error;
      }),
    );
  }
}
