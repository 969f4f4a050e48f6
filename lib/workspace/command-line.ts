import type { CommandLine } from '../context/workspace.js';

/** A program and its arguments, to be started without a shell. */
export interface Argv {
  readonly command: string;
  readonly args: string[];
}

/** Spells a command so that it means the same whether or not its runner would use a shell. */
export function toArgv(line: CommandLine, windows: boolean): Argv {
  if (typeof line === 'string') {
    return windows
      ? { command: 'cmd.exe', args: ['/d', '/s', '/c', line] }
      : { command: '/bin/sh', args: ['-c', line] };
  }
  const [command, ...args] = line;
  if (typeof command !== 'string' || command === '') {
    throw new TypeError('A command is a line for the shell, or a list that starts with a program');
  }
  // Clients hand a command that has no arguments to a shell, which must see this one as data.
  const ambiguous = !windows && args.length === 0 && /[^\w./+@-]/.test(command);
  return ambiguous ? { command: '/bin/sh', args: ['-c', 'exec "$0"', command] } : { command, args };
}
