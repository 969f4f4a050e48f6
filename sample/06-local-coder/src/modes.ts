import {
  ForbiddenException,
  Injectable,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { AcpExecutionContext, type AcpSession, type SessionMode } from 'nestjs-acp';

export const MODES: SessionMode[] = [
  { id: 'code', name: 'Code', description: 'Edits files and runs commands, after asking' },
  { id: 'ask', name: 'Ask', description: 'Reads and explains, and changes nothing' },
];

/** MCP tools are not among them, since nothing says for sure what they change. */
const READING_TOOLS = new Set([
  'read_file',
  'list_dir',
  'search_code',
  'web_fetch',
  'git_status',
  'git_diff',
  'git_log',
]);

export function modeOffers({ mode }: AcpSession, tool: string): boolean {
  return mode === 'code' || READING_TOOLS.has(tool);
}

export function instructionsFor({ mode, cwd, additionalDirectories }: AcpSession): string {
  return [
    `You are a coding assistant. The project is in ${cwd}, and paths are relative to it.`,
    ...additionalDirectories.map((directory) => `You may also use ${directory}.`),
    'Look at the code with your tools rather than guessing. Answer briefly.',
    mode === 'code'
      ? 'Read a file before you edit it. Make small changes, and check them.'
      : 'You cannot change anything. For a change, tell the user to switch to the Code mode.',
  ].join('\n');
}

/** Tools are chosen when a turn starts; this stops them if the user leaves the mode during it. */
@Injectable()
export class CodeModeGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    if (AcpExecutionContext.create(context).getRequest().session?.mode === 'code') return true;
    throw new ForbiddenException('The session is in the Ask mode, which changes nothing.');
  }
}
