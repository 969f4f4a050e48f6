import { execFile } from 'node:child_process';

const TIMEOUT_MS = 30_000;
const MAX_OUTPUT_BYTES = 1024 * 1024;
/** A path is only a path, no lock is taken from under the user, and no file monitor is started. */
const FLAGS = [
  '--literal-pathspecs',
  '--no-optional-locks',
  ...['-c', 'core.fsmonitor=false', '-c', 'core.quotePath=false'],
];

/** Runs a Git command that only reads, with no shell, and returns up to 1 MiB of what it prints. */
export function readGit(args: string[], cwd: string, signal: AbortSignal): Promise<string> {
  const options = { cwd, signal, timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES };
  return new Promise((resolve, reject) => {
    execFile('git', [...FLAGS, ...args], options, (error, stdout, stderr) => {
      // `git grep` exits with 1 when nothing matches.
      const isAnswer =
        !error || error.code === 1 || error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER';
      if (isAnswer) resolve(stdout);
      else if (error.code === 'ENOENT') reject(new Error('Git is not installed.'));
      else if (error.killed) reject(new Error('Git was stopped after 30 seconds.'));
      else reject(new Error(stderr.split('\n', 1)[0] || error.message));
    });
  });
}
