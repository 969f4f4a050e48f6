import {
  AcpAgent,
  AcpClientRef,
  InjectAcpClient,
  Prompt,
  PromptContext,
  type PromptOutput,
} from 'nestjs-acp';
import { delegate } from './delegate.js';

@AcpAgent({ name: 'orchestrator', version: '1.0.0' })
export class OrchestratorAgent {
  constructor(
    @InjectAcpClient('writer') private readonly writer: AcpClientRef,
    @InjectAcpClient('reviewer') private readonly reviewer: AcpClientRef,
  ) {}

  @Prompt()
  async prompt(turn: PromptContext): Promise<PromptOutput> {
    const draft = await delegate(turn, this.writer, turn.text);
    if (draft.stopReason !== 'end_turn') return { stopReason: draft.stopReason };
    await turn.sendMessage('\n\n');
    const { stopReason } = await delegate(turn, this.reviewer, draft.text);
    return { stopReason };
  }
}
