import { Module, type DynamicModule } from '@nestjs/common';
import { AcpModule } from 'nestjs-acp';
import { AcpAiModule } from 'nestjs-acp/ai';
import { SqliteSessionStore } from 'nestjs-acp/sqlite';
import { createBackend } from './backends/backend.factory.js';
import { Backend } from './backends/backend.js';
import { CoderAgent } from './coder.agent.js';
import { CoderConfig } from './config/coder.config.js';
import { ModelService } from './model/model.service.js';
import { ChangeTools } from './tools/change.tools.js';
import { GitTools } from './tools/git.tools.js';
import { ReadTools } from './tools/read.tools.js';
import { WebTools } from './tools/web.tools.js';

@Module({ providers: [CoderAgent, ModelService, ReadTools, ChangeTools, GitTools, WebTools] })
export class AppModule {
  static forRoot(config: CoderConfig): DynamicModule {
    return {
      module: AppModule,
      imports: [
        AcpModule.forRoot({
          store: new SqliteSessionStore(config.sessionsFile),
          protocolVersions: [1, 2],
          // Files and commands go through the editor, or to this machine if the editor offers none.
          localWorkspace: true,
          // The user owns this process, so they may see why a tool failed.
          exposeErrors: true,
        }),
        AcpAiModule.forRoot({ contextSize: config.contextSize, maxSteps: 25 }),
      ],
      providers: [
        { provide: CoderConfig, useValue: config },
        { provide: Backend, useFactory: createBackend, inject: [CoderConfig] },
      ],
    };
  }
}
