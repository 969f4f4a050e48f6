import { Injectable, UseGuards } from '@nestjs/common';
import { IsNotEmpty, IsString } from 'class-validator';
import { Params, PromptContext, ToolCall, type FileDiff, type ToolOptions } from 'nestjs-acp';
import { Description, Tool } from 'nestjs-acp/ai';
import { CodeModeGuard } from '../modes.js';
import { runCommand } from './command.js';
import { confineChange } from './paths.js';

class EditDto {
  @IsString()
  path!: string;

  @Description('The exact text to replace. It must occur exactly once in the file')
  @IsString()
  @IsNotEmpty()
  old_text!: string;

  @IsString()
  new_text!: string;
}

class WriteFileDto {
  @IsString()
  path!: string;

  @IsString()
  content!: string;
}

class RunDto {
  @IsString()
  @IsNotEmpty()
  command!: string;
}

/** The diff that the user was shown for a call. Nothing else is ever written. */
const proposals = new WeakMap<EditDto | WriteFileDto, FileDiff>();

@Injectable()
@UseGuards(CodeModeGuard)
export class ChangeTools {
  @Tool({
    description: 'Replaces one piece of text in a file',
    kind: 'edit',
    permission: { remember: 'edit' },
    preview: (input: EditDto, turn) =>
      propose('Edit', input, turn, (text) => replaceOnce(text, input)),
  })
  edit(@Params() input: EditDto, turn: PromptContext): Promise<string> {
    return apply(input, turn);
  }

  @Tool({
    name: 'write_file',
    description: 'Creates a file, or replaces all of its content',
    kind: 'edit',
    permission: { remember: 'edit' },
    preview: (input: WriteFileDto, turn) => propose('Write', input, turn, () => input.content),
  })
  writeFile(@Params() input: WriteFileDto, turn: PromptContext): Promise<string> {
    return apply(input, turn);
  }

  @Tool({
    description: 'Runs a shell command in the project directory',
    kind: 'execute',
    permission: true,
    preview: ({ command }: RunDto) => ({ title: `Run ${command}` }),
  })
  run(@Params() { command }: RunDto, call: ToolCall): Promise<string> {
    return runCommand(call, command);
  }
}

async function propose(
  verb: string,
  input: EditDto | WriteFileDto,
  turn: PromptContext,
  change: (oldText: string | undefined) => string,
): Promise<Partial<ToolOptions>> {
  const path = await confineChange(turn.session, input.path);
  const oldText = await turn.tryReadFile(path);
  const diff = { path, oldText, newText: change(oldText) };
  proposals.set(input, diff);
  return { title: `${verb} ${input.path}`, locations: [path], diff };
}

async function apply(input: EditDto | WriteFileDto, turn: PromptContext): Promise<string> {
  const { oldText, newText } = proposals.get(input) as FileDiff;
  // The user may have typed in the file, or replaced it with a link, while deciding.
  const path = await confineChange(turn.session, input.path);
  if ((await turn.tryReadFile(path)) !== oldText) {
    throw new Error(`${input.path} has changed meanwhile, so it was left alone. Read it again.`);
  }
  await turn.writeFile(path, newText);
  return `Saved ${input.path}.`;
}

function replaceOnce(text: string | undefined, { path, old_text, new_text }: EditDto): string {
  if (text === undefined) throw new Error(`There is no ${path}. To create it, use write_file.`);
  // Models write \n, whatever the file has.
  const isCrlf = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
  const [from, to] = [old_text, new_text].map((one) =>
    isCrlf ? one.replace(/\r?\n/g, '\r\n') : one,
  );

  const index = text.indexOf(from);
  if (index < 0) throw new Error(`old_text is not in ${path}. Read the file, and copy it exactly.`);
  if (text.includes(from, index + 1)) {
    throw new Error(`old_text is in ${path} more than once. Add the lines around it.`);
  }
  return text.slice(0, index) + to + text.slice(index + from.length);
}
