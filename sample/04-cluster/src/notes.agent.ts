import { AcpAgent, Prompt, PromptContext } from 'nestjs-acp';

@AcpAgent({ name: 'notes', version: '1.0.0' })
export class NotesAgent {
  @Prompt()
  async prompt({ session, text }: PromptContext<object, string>): Promise<string> {
    await session.memory.append(text);
    const notes = await session.memory.read();
    return `Process ${process.pid} has your notes: ${notes.join(', ')}`;
  }
}
