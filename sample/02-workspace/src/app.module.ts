import { homedir } from 'node:os';
import { join } from 'node:path';
import { Module } from '@nestjs/common';
import { APP_GUARD, APP_INTERCEPTOR } from '@nestjs/core';
import { AcpAuthGuard, AcpLoggingInterceptor, AcpModule } from 'nestjs-acp';
import { LoginHandlers } from './login.handlers.js';
import { SavedLogin } from './saved-login.js';
import { WordsResolver } from './words.resolver.js';
import { WorkspaceAgent } from './workspace.agent.js';

@Module({
  // Files and commands go through the editor, or to this machine if the editor offers none.
  imports: [AcpModule.forRoot({ localWorkspace: true })],
  providers: [
    WorkspaceAgent,
    LoginHandlers,
    WordsResolver,
    {
      provide: SavedLogin,
      useValue: new SavedLogin(join(homedir(), '.workspace-sample', 'login')),
    },
    { provide: APP_GUARD, useClass: AcpAuthGuard },
    { provide: APP_INTERCEPTOR, useClass: AcpLoggingInterceptor },
  ],
})
export class AppModule {}
