import { UseGuards } from '@nestjs/common';
import { AcpAgent, Command, Principal, Prompt, PromptContext } from 'nestjs-acp';
import type { User } from '../auth/user.js';
import { NotesService } from '../notes/notes.service.js';
import { PromptLimitGuard } from './prompt-limit.guard.js';

@AcpAgent({ name: 'notes', version: '1.0.0' })
export class NotesAgent {
  constructor(private readonly notes: NotesService) {}

  @Prompt()
  @UseGuards(PromptLimitGuard)
  search(turn: PromptContext, @Principal() user: User): string {
    const wanted = turn.text.trim().toLowerCase();
    const found = this.notes.list(user).filter((note) => note.toLowerCase().includes(wanted));
    return found.join('\n') || 'No note matches.';
  }

  @Command('add', { description: 'Save a note', hint: 'text' })
  async add(turn: PromptContext, @Principal() user: User): Promise<string> {
    if (!(await turn.askPermission('Save this note?'))) return 'Not saved.';
    this.notes.add(user, turn.text);
    return 'Saved.';
  }
}
