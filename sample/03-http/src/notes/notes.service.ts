import { BadRequestException, Injectable } from '@nestjs/common';
import { idOf, type User } from '../auth/user.js';

const MAX_NOTES = 100;
const MAX_LENGTH = 1000;

/** Stands in for a database. */
@Injectable()
export class NotesService {
  private readonly notes = new Map<string, string[]>();

  list(user: User): string[] {
    return this.notes.get(idOf(user)) ?? [];
  }

  add(user: User, text: unknown): string[] {
    if (typeof text !== 'string' || text.length > MAX_LENGTH) {
      throw new BadRequestException(`A note is a text of at most ${MAX_LENGTH} characters`);
    }
    const notes = [...this.list(user), text];
    if (notes.length > MAX_NOTES) throw new BadRequestException(`${MAX_NOTES} notes are the most`);
    this.notes.set(idOf(user), notes);
    return notes;
  }
}
