import { Module } from '@nestjs/common';
import { AcpAgent, AcpModule, Prompt, PromptContext, serveStdio } from 'nestjs-acp';

/** Stands for a model that reviews. It proposes one change, and writes nothing to disk. */
@AcpAgent({ name: 'reviewer', version: '1.0.0' })
class ReviewerAgent {
  @Prompt()
  async prompt(turn: PromptContext): Promise<string> {
    const edited = `${turn.text.replace(/\.$/, '')}.`;
    if (edited === turn.text) return 'Review: nothing to change.';
    const diff = { path: 'NOTES.md', oldText: `${turn.text}\n`, newText: `${edited}\n` };
    const allowed = await turn.askPermission({ title: 'Add a full stop', kind: 'edit', diff });
    return allowed ? `Reviewed: ${edited}` : 'Review: left as it was.';
  }
}

@Module({ imports: [AcpModule.forRoot()], providers: [ReviewerAgent] })
class ReviewerModule {}

await serveStdio(ReviewerModule, { logger: ['error', 'warn'] });
