import { setTimeout } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';

@Injectable()
export class NamesService {
  /** Stands for a slow lookup. With "slowly" in the text it takes long enough to cancel. */
  async find(text: string, signal: AbortSignal): Promise<string> {
    await setTimeout(/\bslowly\b/i.test(text) ? 60_000 : 50, undefined, { signal });
    return `${text.trim() || 'world'}!`;
  }
}
