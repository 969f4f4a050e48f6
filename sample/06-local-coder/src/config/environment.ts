import { readFileSync, statSync } from 'node:fs';
import { parse } from 'dotenv';

/**
 * The variables of a `.env` file, if there is one, under those of the process. Names are in upper
 * case, values are trimmed, and an empty value counts as none.
 */
export function readEnvironment(file: string): Record<string, string> {
  // In a Python project, `.env` is often a directory.
  const isFile = statSync(file, { throwIfNoEntry: false })?.isFile();
  const saved = isFile ? parse(decode(readFileSync(file))) : {};
  return Object.fromEntries(
    [...Object.entries(saved), ...Object.entries(process.env)]
      .map(([name, value = '']) => [name.toUpperCase(), value.trim()] as const)
      .filter(([, value]) => value !== ''),
  );
}

/** Windows PowerShell saves UTF-16. The decoder drops the byte order mark. */
function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  return new TextDecoder(encoding).decode(bytes);
}
