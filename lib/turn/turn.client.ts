import { ClientApi, type ClientParams } from '../context/client-api.js';
import { delayOf } from '../context/timeout.js';
import { AcpErrorCode } from '../protocol/errors.js';
import { CLIENT_METHODS, rowOf } from '../protocol/method.table.js';
import type { CreateTerminalResponse, ExtMethod } from '../protocol/types.js';
import type { RequestOptions } from '../rpc/outgoing-requests.js';
import { AcpPeerError } from '../rpc/peer.error.js';
import { handled } from '../session/send-result.js';
import type { TurnLifecycle } from './turn.lifecycle.js';

type Params = Record<string, unknown>;

const CREATE = 'terminal/create';

/** Calls to the client on a turn's behalf. They end with it, and so do the terminals they made. */
export class TurnClient extends ClientApi {
  private readonly terminals = new Set<unknown>();
  private readonly pending = new Set<AbortController>();
  private questions = 0;
  /** Tool bodies that run, less those that are asking something themselves. */
  private workers = 0;
  private wasWaiting = false;

  constructor(private readonly turn: TurnLifecycle) {
    super();
    turn.cancellation.onAbort(() => {
      for (const call of this.pending) call.abort(turn.cancellation.reason);
      for (const terminalId of this.terminals) this.release(terminalId);
    });
  }

  request<Result>(method: string, params: object = {}, options?: RequestOptions): Promise<Result> {
    const asking = method === 'session/request_permission' || method === 'elicitation/create';
    // Which tool body asks, if any, cannot be known here; most often it is the one that runs.
    const call = (): Promise<Result> => this.call(method, params as Params, options);
    return handled(asking ? this.asking(call, this.workers > 0 ? 1 : 0) : call());
  }

  notify(method: string, params?: object): Promise<void> {
    const { cancellation, host } = this.turn;
    if (cancellation.aborted) return handled(Promise.reject(cancellation.reason));
    return host.client.notify(method as ExtMethod, params);
  }

  /** Asks for permission to start a tool call, while other calls may go on working. */
  askToStart<Result>(params: Params): Promise<Result> {
    return this.asking(() => this.call<Result>('session/request_permission', params), 0);
  }

  /** Runs a tool's body, during which the turn is not merely waiting for the user (V2-19). */
  async working<T>(body: () => T | Promise<T>): Promise<T> {
    this.count(0, 1);
    try {
      return await body();
    } finally {
      this.count(0, -1);
    }
  }

  /** Releases a terminal, once, without waiting for the client (V1-35). */
  release(terminalId: unknown): void {
    if (!this.terminals.delete(terminalId)) return;
    const params = { sessionId: this.turn.session.id, terminalId: terminalId as string };
    void handled(this.turn.host.client.request('terminal/release', params));
  }

  private async asking<T>(ask: () => Promise<T>, pausedWorkers: number): Promise<T> {
    this.turn.cancellation.throwIfAborted();
    this.count(1, -pausedWorkers);
    try {
      return await ask();
    } finally {
      this.count(-1, pausedWorkers);
    }
  }

  private count(questions: number, workers: number): void {
    this.questions += questions;
    this.workers += workers;
    const waiting = this.questions > 0 && this.workers <= 0;
    if (waiting === this.wasWaiting || this.turn.isStopping) return;
    this.wasWaiting = waiting;
    this.turn.announce();
    this.turn.port.waitingForUser(waiting);
  }

  private async call<Result>(
    method: string,
    given: Params,
    options?: RequestOptions,
  ): Promise<Result> {
    const { cancellation, host, session } = this.turn;
    cancellation.throwIfAborted();
    const scoped = rowOf(CLIENT_METHODS, method) && given.requestId === undefined;
    const params = scoped ? { ...given, sessionId: given.sessionId ?? session.id } : given;
    if (method === 'terminal/release') this.terminals.delete(params.terminalId);
    // One controller per call, since many listeners on the turn's signal would draw a warning.
    const controller = new AbortController();
    const own = options?.signal;
    const signal = own ? AbortSignal.any([own, controller.signal]) : controller.signal;
    this.pending.add(controller);
    try {
      return await (method === CREATE
        ? (this.createTerminal(params, signal, options?.timeoutMs) as Promise<Result>)
        : host.client.request<Result>(method as ExtMethod, params, { ...options, signal }));
    } finally {
      this.pending.delete(controller);
    }
  }

  /**
   * The wait for a terminal ends like any other, but the request is never withdrawn: its answer
   * is the only way to release what it has started (V1-35).
   */
  private createTerminal(
    params: Params,
    signal: AbortSignal,
    timeoutMs = this.turn.host.options.requestTimeoutMs,
  ): Promise<CreateTerminalResponse> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      let wanted = true;
      const giveUp = (error: Error): void => {
        wanted = false;
        clearTimeout(timer);
        reject(error);
      };
      const late = {
        code: AcpErrorCode.RequestCancelled,
        message: `no answer within ${timeoutMs} ms`,
      };
      const timer =
        delayOf(timeoutMs) && setTimeout(() => giveUp(new AcpPeerError(CREATE, late)), timeoutMs);
      signal.addEventListener('abort', () => giveUp(signal.reason as Error));
      this.turn.host.client
        .request(CREATE, params as ClientParams<typeof CREATE>, { timeoutMs: Infinity })
        .then((created) => {
          clearTimeout(timer);
          this.terminals.add(created.terminalId);
          if (wanted) resolve(created);
          else this.release(created.terminalId);
        }, giveUp);
    });
  }
}
