import { isUtf8 } from 'node:buffer';

const MAX_PROMPT_CHARS = 16 * 1024 * 1024;

/** Each line that is not blank, as soon as it is complete. LF, CRLF and CR all end a line. */
export async function* pipedLines(input: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let rest = '';
  for await (const text of decode(input)) {
    const lines = text.split(/[\r\n]/);
    lines[0] = bounded(rest + lines[0]);
    rest = lines.pop() as string;
    yield* lines.map((line) => line.trim()).filter(Boolean);
  }
  if (rest.trim()) yield rest.trim();
}

/** All of the input, as one prompt. */
export async function pipedText(input: AsyncIterable<Buffer>): Promise<string> {
  let all = '';
  for await (const text of decode(input)) all = bounded(all + text);
  if (all.trim() === '') throw new Error('There is no prompt on stdin');
  return all.replace(/\r\n?/g, '\n').trim();
}

/** Reads UTF-8, or the UTF-16 with a BOM that PowerShell writes. It guesses at nothing else. */
async function* decode(input: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let line = 1;
  const read = (bytes?: Buffer): string => {
    try {
      const text = decoder?.decode(bytes, { stream: Boolean(bytes) }) ?? '';
      if (text.includes('\0')) throw new TypeError('It has a NUL');
      line += text.split('\n').length - 1;
      return text;
    } catch (cause) {
      const lines = bytes?.toString('latin1').split('\n') ?? [];
      const before = lines.findIndex((text) => !isUtf8(Buffer.from(text, 'latin1')));
      const place = `Line ${line + Math.max(0, before)} of stdin`;
      throw new Error(`${place} is not UTF-8 text. Save the input as UTF-8`, { cause });
    }
  };
  for await (const bytes of input) {
    const encoding = bytes[0] === 0xff ? 'utf-16le' : bytes[0] === 0xfe ? 'utf-16be' : 'utf-8';
    decoder ??= new TextDecoder(encoding, { fatal: true });
    yield read(bytes);
  }
  yield read();
}

function bounded(text: string): string {
  if (text.length <= MAX_PROMPT_CHARS) return text;
  throw new Error(`A prompt on stdin is longer than ${MAX_PROMPT_CHARS} characters`);
}
