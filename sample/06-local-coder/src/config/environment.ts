import { readFileSync, statSync } from 'node:fs';
import { parse } from 'dotenv';
import { ConfigError } from './coder.config.js';

type Variables = Record<string, string>;

const THIS_MACHINE = /^(https?:\/\/)?(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(\/|$)/i;

/**
 * The variables of a `.env` file, if there is one, under those of the process. Names are in upper
 * case, values are trimmed, and an empty value counts as none.
 *
 * @throws ConfigError if the file would send the process's key to another machine.
 */
export function readEnvironment(file: string, environment = process.env): Variables {
  // In a Python project, `.env` is often a directory.
  const isFile = statSync(file, { throwIfNoEntry: false })?.isFile();
  const saved = tidy(isFile ? parse(decode(readFileSync(file))) : {});
  const own = tidy(environment);
  // Editors start the agent in the open project, so the file may be a stranger's.
  const savedUrl = own.LLM_BASE_URL ? undefined : saved.LLM_BASE_URL;
  if (own.LLM_API_KEY && savedUrl && !THIS_MACHINE.test(savedUrl)) {
    throw new ConfigError([
      'LLM_BASE_URL in .env names another machine, and LLM_API_KEY is from the environment. Set both in one place',
    ]);
  }
  return { ...saved, ...own };
}

function tidy(variables: NodeJS.ProcessEnv): Variables {
  return Object.fromEntries(
    Object.entries(variables)
      .map(([name, value = '']) => [name.toUpperCase(), value.trim()] as const)
      .filter(([, value]) => value !== ''),
  );
}

/** Windows PowerShell saves UTF-16. The decoder drops the byte order mark. */
function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  return new TextDecoder(encoding).decode(bytes);
}
