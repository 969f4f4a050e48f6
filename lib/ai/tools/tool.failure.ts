import { HttpException } from '@nestjs/common';
import { PermissionDeniedError } from '../../protocol/errors.js';
import { isRecord } from '../../rpc/message.js';

/** What the model is told of a call that failed. */
export function describeFailure(error: unknown): string {
  if (error instanceof PermissionDeniedError) {
    return 'The user did not allow this call. Do not repeat it unless they ask.';
  }
  const response = error instanceof HttpException ? error.getResponse() : undefined;
  if (isRecord(response) && Array.isArray(response.message)) return response.message.join('; ');
  if (typeof error === 'string') return error;
  return isRecord(error) && typeof error.message === 'string' ? error.message : 'The tool failed';
}
