import { delayOf } from '../context/timeout.js';
import type {
  CommandLine,
  ExecuteOptions,
  ExecuteResult,
  ReadOptions,
} from '../context/workspace.js';
import { isWindowsPath, resolvePath } from '../protocol/absolute-path.js';
import { AcpError, AcpErrorCode, CapabilityError } from '../protocol/errors.js';
import { isMissingFile } from '../protocol/input-repair.js';
import type {
  CreateTerminalResponse,
  ReadTextFileResponse,
  TerminalOutputResponse,
  WaitForTerminalExitResponse,
} from '../protocol/types.js';
import { excerpt } from '../rpc/json.js';
import { checkCommandLine, toArgv } from '../workspace/command-line.js';
import type { LocalWorkspace } from '../workspace/local.workspace.js';
import type { TurnClient } from './turn.client.js';
import type { TurnLifecycle } from './turn.lifecycle.js';

const OUTPUT_BYTE_LIMIT = 1024 * 1024;

type Execution = ExecuteOptions & { readonly cwd: string; readonly outputByteLimit: number };
type Show = (terminalId: string) => void;

/** One turn's files and commands: through the client where it offers them, or else locally. */
export class TurnWorkspace {
  constructor(
    private readonly turn: TurnLifecycle,
    private readonly client: TurnClient,
  ) {}

  async readFile(given: string, { line, limit }: ReadOptions = {}): Promise<string> {
    const path = this.resolve(given);
    checkCount('line', line, 1);
    checkCount('limit', limit, 0);
    if (this.turn.host.capabilities.readTextFile) {
      const params = { path, line, limit };
      return (await this.client.request<ReadTextFileResponse>('fs/read_text_file', params)).content;
    }
    const content = await (await this.local('fs.readTextFile')).readFile(path, { line, limit });
    if (content === undefined) throw new MissingFileError(path);
    return content;
  }

  async tryReadFile(path: string, options?: ReadOptions): Promise<string | undefined> {
    try {
      return await this.readFile(path, options);
    } catch (error) {
      if (error instanceof MissingFileError || isMissingFile(error)) return undefined;
      throw error;
    }
  }

  async writeFile(given: string, content: string): Promise<void> {
    const path = this.resolve(given);
    if (this.turn.host.capabilities.writeTextFile) {
      await this.client.request('fs/write_text_file', { path, content });
    } else await (await this.local('fs.writeTextFile')).writeFile(path, content);
  }

  /** @param show Called with the terminal's id, if the client can show the command running. */
  async execute(
    command: CommandLine,
    options: ExecuteOptions = {},
    show?: Show,
  ): Promise<ExecuteResult> {
    checkCommandLine(command);
    checkCount('outputByteLimit', options.outputByteLimit, 0);
    const execution = {
      ...options,
      timeoutMs: delayOf(options.timeoutMs),
      cwd: this.resolve(options.cwd ?? this.turn.session.cwd),
      outputByteLimit: options.outputByteLimit ?? OUTPUT_BYTE_LIMIT,
    };
    let terminalId: string | undefined;
    const opened: Show = (id) => show?.((terminalId = id));
    const result = this.turn.host.capabilities.terminal
      ? await this.executeInClient(command, execution, opened)
      : await this.executeLocally(command, execution, opened);
    if (terminalId) this.turn.session.journal?.transcript.terminalEnded(terminalId, result.output);
    return result;
  }

  private async executeInClient(
    line: CommandLine,
    options: Execution,
    show: Show,
  ): Promise<ExecuteResult> {
    const { client } = this;
    const { cwd, env, outputByteLimit, timeoutMs } = options;
    const { terminalId } = await client.request<CreateTerminalResponse>('terminal/create', {
      ...toArgv(line, isWindowsPath(cwd)),
      env: env && Object.entries(env).map(([name, value]) => ({ name, value })),
      cwd,
      outputByteLimit,
    });
    const timeout = new AbortController();
    const timer =
      timeoutMs === undefined ? undefined : setTimeout(() => timeout.abort(), timeoutMs);
    try {
      show(terminalId);
      const exit = await client
        .request<WaitForTerminalExitResponse>(
          'terminal/wait_for_exit',
          { terminalId },
          { signal: timeout.signal },
        )
        .catch(async (error: unknown) => {
          if (error !== timeout.signal.reason) throw error;
          await client.request('terminal/kill', { terminalId });
        });
      const { output, truncated, exitStatus } = await client.request<TerminalOutputResponse>(
        'terminal/output',
        { terminalId },
      );
      const { exitCode = null, signal = null } = exit ?? exitStatus ?? {};
      return { output, truncated, exitCode, signal, timedOut: !exit };
    } finally {
      clearTimeout(timer);
      client.release(terminalId);
    }
  }

  private async executeLocally(
    line: CommandLine,
    options: Execution,
    show: Show,
  ): Promise<ExecuteResult> {
    const { cancellation, host, session } = this.turn;
    const workspace = await this.local('terminal');
    if (host.inputEnded) {
      const message = 'No command is started once the client has closed its end of the connection';
      throw new AcpError(AcpErrorCode.InternalError, message);
    }
    const command = await workspace.spawn(line, options);
    const label = typeof line === 'string' ? line : line.join(' ');
    // A terminal's bytes are no update, so they would get past a transform that redacts.
    const isShown = !cancellation.aborted && !this.turn.output.isTransformed;
    const display = isShown ? session.port.openTerminal(label, options.cwd) : undefined;
    let timedOut = false;
    const onTimeout = (): void => {
      timedOut = true;
      command.kill();
    };
    const timer =
      options.timeoutMs === undefined ? undefined : setTimeout(onTimeout, options.timeoutMs);
    const stopListening = cancellation.onAbort(() => {
      command.kill();
      display?.exit(null, 'SIGKILL');
    });
    try {
      if (display) {
        command.onOutput((bytes) => {
          if (cancellation.aborted) return undefined;
          display.write(bytes);
          return this.turn.output.pace();
        });
        show(display.id);
      }
      const { exitCode, signal } = await cancellation.race(command.exited);
      display?.exit(exitCode, signal);
      return { ...command.output(), exitCode, signal, timedOut };
    } finally {
      clearTimeout(timer);
      stopListening();
    }
  }

  private resolve(path: string): string {
    this.turn.cancellation.throwIfAborted();
    return resolvePath(this.turn.session.cwd, path);
  }

  private async local(capability: string): Promise<LocalWorkspace> {
    const { host, session, cancellation } = this.turn;
    const { localWorkspace, http } = host.options;
    if (!localWorkspace || (host.remote && !http.allowLocalWorkspace)) {
      const options = host.remote
        ? '`localWorkspace` and `http.allowLocalWorkspace`'
        : '`localWorkspace`';
      throw new CapabilityError(
        capability,
        `The client does not offer ${capability}. To use the agent's own machine instead, turn on ${options}.`,
      );
    }
    const { LocalWorkspace } = await import('../workspace/local.workspace.js');
    cancellation.throwIfAborted();
    return new LocalWorkspace([session.cwd, ...session.additionalDirectories]);
  }
}

/** Checked here, so that the client and the local machine refuse the same things. */
function checkCount(name: string, value: number | undefined, least: number): void {
  if (value === undefined || (Number.isSafeInteger(value) && value >= least)) return;
  throw new RangeError(`${name} must be an integer of at least ${least}, not ${String(value)}`);
}

/** Not -32002, which in answer to a prompt would say that the session is gone. */
class MissingFileError extends AcpError {
  constructor(path: string) {
    super(AcpErrorCode.InternalError, `File not found: ${excerpt(path, 1024)}`);
  }
}
