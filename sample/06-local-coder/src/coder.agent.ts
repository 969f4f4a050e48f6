import { UseInterceptors } from '@nestjs/common';
import { streamText, type ToolSet } from 'ai';
import { AcpAgent, AcpSession, OpenSession, Prompt, PromptContext } from 'nestjs-acp';
import { AiTurn } from 'nestjs-acp/ai';
import { CoderConfig } from './config/coder.config.js';
import { ModelService } from './model/model.service.js';
import { RemedyInterceptor } from './model/remedy.interceptor.js';
import { withoutSenderContext } from './model/sender-context.middleware.js';
import { instructionsFor, MODES, modeOffers } from './modes.js';
import { inOrder } from './tools/in-order.js';

const MAX_TITLE_LENGTH = 60;

@AcpAgent({
  name: 'local-coder',
  title: 'Local coder',
  version: '1.0.0',
  modes: MODES,
  additionalDirectories: true,
  systemPrompt: true,
  mcpHttp: true,
  mcpSse: true,
})
export class CoderAgent {
  constructor(
    private readonly config: CoderConfig,
    private readonly models: ModelService,
  ) {}

  @OpenSession()
  open(session: AcpSession): Promise<void> {
    return this.models.fillPicker(session);
  }

  @Prompt({ image: true, embeddedContext: true })
  @UseInterceptors(RemedyInterceptor)
  async prompt(ai: AiTurn, { session, text }: PromptContext): Promise<object> {
    if (!session.title) session.setTitle(titleOf(text));
    return streamText({
      ...ai,
      model: await this.models.modelOf(session),
      system: ai.systemPrompt(instructionsFor(session)),
      tools: inOrder(this.offered(ai.tools, session)),
      maxRetries: 2,
    });
  }

  /** A small model does better when it is not shown tools that would only refuse. */
  private offered(tools: ToolSet, session: AcpSession): ToolSet {
    const canFetch = this.config.webAllowlist.length > 0;
    return Object.fromEntries(
      Object.entries(tools).filter(
        ([name]) => modeOffers(session, name) && (name !== 'web_fetch' || canFetch),
      ),
    );
  }
}

function titleOf(prompt: string): string | null {
  const [firstLine] = withoutSenderContext(prompt).trim().split('\n', 1);
  return firstLine.slice(0, MAX_TITLE_LENGTH).toWellFormed().trim() || null;
}
