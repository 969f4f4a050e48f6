import { Injectable, Logger } from '@nestjs/common';
import { extractReasoningMiddleware, wrapLanguageModel } from 'ai';
import type { AcpSession } from 'nestjs-acp';
import { Backend, type Model } from '../backends/backend.js';
import { CoderConfig } from '../config/coder.config.js';
import { fitHistory } from './history.middleware.js';
import { withRemedy } from './remedy.js';
import { stripSenderContext } from './sender-context.middleware.js';
import { recoverToolCalls } from './tool-calls.middleware.js';

@Injectable()
export class ModelService {
  private readonly logger = new Logger(ModelService.name);

  constructor(
    private readonly backend: Backend,
    private readonly config: CoderConfig,
  ) {}

  /** A session opens even while the server is down. Its first prompt then tries again. */
  async fillPicker(session: AcpSession): Promise<void> {
    try {
      await this.offerModels(session);
    } catch (error) {
      this.logger.warn(withRemedy(error, this.config).message);
    }
  }

  /** The model that the user picked, wrapped in what a small model needs. */
  async modelOf(session: AcpSession): Promise<Model> {
    if (!session.config.model) await this.offerModels(session);
    return wrapLanguageModel({
      model: this.backend.model(session.config.model as string),
      // An answer passes these from last to first, so a call that is only thought of is not made.
      middleware: [
        stripSenderContext,
        fitHistory(this.config),
        recoverToolCalls,
        extractReasoningMiddleware({ tagName: 'think' }),
      ],
    });
  }

  private async offerModels(session: AcpSession): Promise<void> {
    const options = await this.backend.modelIds();
    session.setConfigOptions([{ id: 'model', name: 'Model', category: 'model', options }]);
  }
}
