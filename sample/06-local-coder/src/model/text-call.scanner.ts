import { isObject, parseJson, toArguments } from './json.js';

export interface TextCall {
  readonly toolName: string;
  /** The arguments, as JSON. */
  readonly input: string;
}

/** A fence or a tag, if there is one, and then the start of a JSON object or of a list of them. */
const OPENING =
  /(?:(?:(?<fence>```)\w*|<(?<tag>tool_call|function_call|tools?)>|\[TOOL_CALLS\])\s*)?(?=(?:\[\s*)?\{\s*")/;
/** An end of the text that the next chunk could turn into an opening. It may be empty. */
const UNDECIDED = /(?:(?:`{1,3}\w{0,12}|<\w{0,13}>?|\[[A-Z_]{0,10}\]?)\s*)?(?:\[\s*)?(?:\{\s*)?$/;
const CALL_KEYS = new Set(['id', 'type', 'name', 'tool', 'arguments', 'parameters', 'args']);
const MAX_HELD_LENGTH = 256 * 1024;

/** Takes tool calls out of streamed text. It holds back only what might yet prove to be one. */
export class TextCallScanner {
  readonly calls: TextCall[] = [];
  private held = '';
  /** The fence or tag that will end the call that was just taken. */
  private closing = '';

  constructor(private readonly tools: ReadonlySet<string>) {}

  /** Returns the text that can be shown now. */
  push(chunk: string): string {
    this.held += chunk;
    return this.scan(this.held.length > MAX_HELD_LENGTH);
  }

  /** Returns what is left to show, once the text has ended. */
  flush(): string {
    return this.scan(true);
  }

  private scan(isLast: boolean): string {
    let shown = '';
    for (;;) {
      if (this.closing) {
        const next = this.held.trimStart();
        if (next.startsWith(this.closing)) {
          this.held = next.slice(this.closing.length);
          this.closing = '';
        } else if (this.closing.startsWith(next) && !isLast) return shown;
      }

      const opening = OPENING.exec(this.held);
      if (!opening) return shown + this.show(isLast ? Infinity : this.held.search(UNDECIDED));
      shown += this.show(opening.index);

      const start = opening[0].length;
      const end = endOfJson(this.held, start);
      if (!end && !isLast) return shown;
      const calls = end ? this.callsIn(this.held.slice(start, end)) : [];
      if (calls.length === 0) {
        shown += this.show(end ?? Infinity);
        continue;
      }
      this.calls.push(...calls);
      this.held = this.held.slice(end);
      const { fence, tag } = opening.groups as { fence?: string; tag?: string };
      this.closing = fence ?? (tag ? `</${tag}>` : this.closing);
    }
  }

  private show(length: number): string {
    const text = this.held.slice(0, length);
    this.held = this.held.slice(text.length);
    if (text.trim()) this.closing = '';
    return text;
  }

  /** None, unless all of `json` is calls of real tools. */
  private callsIn(json: string): TextCall[] {
    const calls = [parseJson(json)].flat().map((value) => this.toCall(value));
    return calls.every((call) => call !== undefined) ? calls : [];
  }

  private toCall(value: unknown): TextCall | undefined {
    const call = isObject(value) && isObject(value.function) ? value.function : value;
    // A package.json whose name is "run" has other keys too.
    if (!isObject(call) || !Object.keys(call).every((key) => CALL_KEYS.has(key))) return undefined;
    const toolName = call.name ?? call.tool;
    const input = toArguments(call.arguments ?? call.parameters ?? call.args ?? {});
    if (typeof toolName !== 'string' || !this.tools.has(toolName) || !input) return undefined;
    return { toolName, input: JSON.stringify(input) };
  }
}

/** The index just past the bracket that closes the one at `start`, if it has come. */
function endOfJson(text: string, start: number): number | undefined {
  let depth = 0;
  let isInString = false;
  for (let index = start; index < text.length; index++) {
    const character = text[index];
    if (character === '"') isInString = !isInString;
    else if (isInString) index += character === '\\' ? 1 : 0;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return index + 1;
  }
  return undefined;
}
