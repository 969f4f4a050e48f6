import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

/** Who is logged in, in a file that only its owner can read. A real agent keeps a token here. */
export class SavedLogin {
  constructor(private readonly file: string) {}

  async read(): Promise<string | undefined> {
    return existsSync(this.file) ? readFile(this.file, 'utf8') : undefined;
  }

  async save(user: string): Promise<void> {
    await mkdir(dirname(this.file), { recursive: true, mode: 0o700 });
    await writeFile(this.file, user, { mode: 0o600 });
  }

  forget(): Promise<void> {
    return rm(this.file, { force: true });
  }
}
