import { once } from 'node:events';
import { fromRoot, spawnNode, type SpawnOptions } from '../support/process.js';

export const BIN = fromRoot('dist/esm/cli/main.js');

/** Starts the bin with its stdin open. */
export function startCli(args: string[], options?: SpawnOptions) {
  const { child, exited } = spawnNode([BIN, ...args], options);
  let stdout = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text));
  const printed = async (text: string) => {
    while (!stdout.includes(text)) await once(child.stdout, 'data');
  };
  return { child, printed, ended: exited.then((exit) => ({ ...exit, stdout })) };
}

/** Runs the bin to its end. */
export function runCli(args: string[], input: string | Buffer = '', options?: SpawnOptions) {
  const { child, ended } = startCli(args, options);
  child.stdin.end(input);
  return ended;
}
