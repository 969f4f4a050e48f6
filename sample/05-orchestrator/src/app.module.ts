import { fileURLToPath } from 'node:url';
import { Module } from '@nestjs/common';
import { AcpClientModule, AcpModule } from 'nestjs-acp';
import type { AcpTarget } from 'nestjs-acp/client';
import { OrchestratorAgent } from './orchestrator.agent.js';

const script = (path: string): AcpTarget => ({
  command: process.execPath,
  args: [fileURLToPath(new URL(path, import.meta.url))],
});

@Module({
  imports: [
    AcpModule.forRoot(),
    AcpClientModule.register({ name: 'writer', target: script('./team/writer.js') }),
    AcpClientModule.register({ name: 'reviewer', target: script('./team/reviewer.js') }),
  ],
  providers: [OrchestratorAgent],
})
export class AppModule {}
