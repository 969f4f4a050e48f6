import { Body, Controller, Get, Post, Req } from '@nestjs/common';
import type { User } from '../auth/user.js';
import { NotesService } from './notes.service.js';

@Controller('notes')
export class NotesController {
  constructor(private readonly notes: NotesService) {}

  @Get()
  list(@Req() { user }: { user: User }): string[] {
    return this.notes.list(user);
  }

  @Post()
  add(@Req() { user }: { user: User }, @Body('text') text: unknown): string[] {
    return this.notes.add(user, text);
  }
}
