import { stripVTControlCharacters } from 'node:util';
import type { CommandLine, ToolCall } from 'nestjs-acp';
import { MAX_RESULT_LENGTH } from './clip.js';

const TIMEOUT_MS = 5 * 60_000;

/** Runs a command where the user can watch it, and returns how it ended and its last output. */
export async function runCommand(call: ToolCall, command: CommandLine): Promise<string> {
  const { output, truncated, exitCode, signal, timedOut } = await call.execute(command, {
    timeoutMs: TIMEOUT_MS,
    outputByteLimit: MAX_RESULT_LENGTH,
  });
  const ending = timedOut ? 'Stopped after 5 minutes.' : `Exited with ${exitCode ?? signal}.`;
  if (exitCode !== 0) await call.update({ status: 'failed' });
  return `${ending}\n${truncated ? '[The start is cut.]\n' : ''}${stripVTControlCharacters(output)}`;
}
