import { Catch, type ExceptionFilter } from '@nestjs/common';
import { PermissionDeniedError } from 'nestjs-acp';

/** A refusal is the user's choice, not a failure. What a filter returns is the agent's reply. */
@Catch(PermissionDeniedError)
export class DeniedFilter implements ExceptionFilter {
  catch({ title }: PermissionDeniedError): string {
    return `Skipped: ${title}`;
  }
}
