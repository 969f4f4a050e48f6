import { setTimeout } from 'node:timers/promises';
import { Module } from '@nestjs/common';
import { AcpAgent, AcpModule, Prompt, PromptContext, serveStdio } from 'nestjs-acp';

/** Stands for a model that writes. With "slowly" in the prompt it takes long enough to cancel. */
@AcpAgent({ name: 'writer', version: '1.0.0' })
class WriterAgent {
  @Prompt()
  async *prompt({ text, signal }: PromptContext): AsyncIterable<string> {
    yield 'Release note: ';
    if (/\bslowly\b/i.test(text)) await setTimeout(60_000, undefined, { signal });
    yield text;
  }
}

@Module({ imports: [AcpModule.forRoot()], providers: [WriterAgent] })
class WriterModule {}

await serveStdio(WriterModule, { logger: ['error', 'warn'] });
