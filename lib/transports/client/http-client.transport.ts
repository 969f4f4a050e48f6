import { sessionIdOf } from '../../protocol/ids.js';
import { forgetOldest } from '../../rpc/forget-oldest.js';
import { Gate } from '../../rpc/gate.js';
import { excerpt, toJson } from '../../rpc/json.js';
import { CANCEL_REQUEST, isRecord, RpcCode } from '../../rpc/message.js';
import type { Envelope, Transport, TransportReceiver } from '../../rpc/transport.js';
import { within } from '../../rpc/within.js';
import { HIGH_WATER_BYTES } from '../write.sizes.js';
import { HttpChannel, type ChannelListener } from './http.channel.js';
import { HttpRequester } from './http.requester.js';
import type { LinkSettings } from './link.js';
import { HttpStatusError, type RemoteAddress } from './remote.address.js';

const FLUSH_MS = 10_000;
const SYNC_MS = 10_000;
/** How long streams get to come to their end, once the connection is over. */
const LAST_WORDS_MS = 250;
const MAX_STREAMS = 1024;
/** How many unanswered requests are remembered in each direction. */
const MAX_ROUTES = 4096;
const FATAL_STATUSES = [401, 403, 404, 410];
const REOPENS = ['session/load', 'session/resume'];
const ENDS = ['session/close', 'session/delete'];
const SYNC = '_nestjs-acp/sync';

type Message = Record<string, unknown>;

interface SentRequest {
  readonly method?: string;
  readonly channel: HttpChannel;
  /** No stream was open for its session before. */
  readonly isFirst?: boolean;
  /** Takes the answer in place of the receiver. */
  readonly onAnswer?: () => void;
}

/** The client's side of Streamable HTTP (CLI-16 to CLI-23). It uses only what browsers have too. */
export class HttpClientTransport implements Transport, ChannelListener {
  readonly maxBacklog: number;
  backlog = 0;
  private readonly http: HttpRequester;
  private readonly main: HttpChannel;
  private readonly sessions = new Map<string, HttpChannel>();
  private readonly sent = new Map<unknown, SentRequest>();
  /** For each unanswered request of the agent's, the session whose stream brought it (HTTP-9). */
  private readonly asked = new Map<unknown, string | undefined>();
  private readonly gate = new Gate();
  private readonly aborter = new AbortController();
  private receiver!: TransportReceiver;
  private handshake?: Promise<void>;
  private closing?: Promise<void>;
  private syncs = 0;

  constructor(
    address: RemoteAddress,
    private readonly settings: LinkSettings,
  ) {
    this.maxBacklog = settings.maxBufferedBytes;
    this.http = new HttpRequester(address);
    this.main = new HttpChannel(undefined, undefined, this.http, this, settings);
  }

  private get channels(): HttpChannel[] {
    return [this.main, ...this.sessions.values()];
  }

  start(receiver: TransportReceiver): void {
    this.receiver = receiver;
  }

  send(text: string, envelope: Envelope): void {
    if (this.closing) return;
    const { kind, method, id, params } = envelope;
    if (method === 'initialize' && !this.handshake) {
      this.handshake = this.initialize(text).catch((error: Error) => this.fail(error));
      return;
    }
    const sessionId = kind === 'response' ? this.asked.get(id) : sessionIdOf(params);
    const isFirst = sessionId !== undefined && !this.sessions.has(sessionId);
    const withdrawn = method === CANCEL_REQUEST && isRecord(params) && params.requestId;
    const channel = this.sent.get(withdrawn)?.channel ?? this.channelOf(sessionId);
    if (kind === 'response') this.asked.delete(id);
    if (kind === 'request') remember(this.sent, id, { method, channel, isFirst });
    this.post(text, envelope, channel, sessionId);
  }

  drained(): Promise<void> | undefined {
    return this.closing || this.backlog < HIGH_WATER_BYTES ? undefined : this.gate.wait();
  }

  close(): Promise<void> {
    return (this.closing ??= (async () => {
      await within(FLUSH_MS, Promise.all(this.channels.map(({ posted }) => posted)));
      await this.finish();
    })());
  }

  event(text: string, channel: HttpChannel): void {
    const message = parseObject(text);
    if (!message) return this.settings.onWarning(`Skipped a stray event: ${excerpt(text)}`);
    if (!('method' in message)) return this.answered(message, text);
    if ('id' in message) remember(this.asked, message.id, channel.sessionId);
    const update = isRecord(message.params) && message.params.update;
    if (isRecord(update) && update.sessionUpdate === 'subagent_update') {
      this.watch(sessionIdOf(update), channel.root ?? channel.sessionId);
    }
    this.deliver(message, text);
  }

  ended(channel: HttpChannel, error?: Error): void {
    if (this.closing) return;
    if (error) return this.streamFailed(channel, error);
    if (channel !== this.main) {
      return this.failRequests(channel, new Error("the server ended the session's event stream"));
    }
    const rest = Promise.all([...this.sessions.values()].map(({ read }) => read));
    const reason = new Error(`${this.http.address.label} ended the connection`);
    void within(LAST_WORDS_MS, rest).then(() => this.fail(reason));
  }

  private async initialize(body: string): Promise<void> {
    const text = await this.http.open(body, this.settings.maxMessageBytes, this.aborter.signal);
    const answer = parseObject(text);
    if (!answer) throw new Error(`the answer is not a JSON-RPC message: ${excerpt(text)}`);
    this.deliver(answer, text);
    if ('result' in answer) await this.main.listen();
  }

  private post(text: string, envelope: Envelope, channel: HttpChannel, sessionId?: string): void {
    const { kind, method = '', id } = envelope;
    this.backlog += text.length;
    if (this.backlog > this.maxBacklog) {
      return this.fail(new Error(`over ${this.maxBacklog} bytes are unsent (maxBufferedBytes)`));
    }
    channel.enqueue(async () => {
      let isListening = false;
      try {
        await this.handshake;
        if (this.closing && kind === 'request') return;
        if (REOPENS.includes(method)) channel.conflict = undefined;
        if (channel.conflict) throw channel.conflict;
        if (channel !== this.main && !channel.isClosed && !this.closing) await channel.listen();
        isListening = true;
        await this.http.post(text, sessionId, this.aborter.signal);
      } catch (error) {
        const status = error instanceof HttpStatusError ? error.status : undefined;
        const isLocal = status && status !== 409 && !FATAL_STATUSES.includes(status);
        if (isLocal && isListening && kind === 'request') this.failRequest(id, error as Error);
        else this.streamFailed(channel, error as Error);
      } finally {
        this.backlog -= text.length;
        if (this.backlog < HIGH_WATER_BYTES) this.gate.open();
      }
    });
  }

  private answered(message: Message, text: string): void {
    const request = this.sent.get(message.id);
    this.sent.delete(message.id);
    if (!request) return this.deliver(message, text);
    const { method = '', channel, isFirst, onAnswer } = request;
    if (onAnswer) return onAnswer();
    const succeeded = 'result' in message;
    if (succeeded && method === 'session/load') {
      return void this.caughtUp(channel).then(() => this.deliver(message, text));
    }
    if (!method.startsWith('_')) this.watch(sessionIdOf(message.result));
    if (succeeded ? ENDS.includes(method) : isFirst && !channel.conflict) this.release(channel);
    this.deliver(message, text);
  }

  /**
   * The answer to a load comes on another stream than its replay, and can overtake it (HTTP-18).
   * The answer to any other request follows the replay, even if it is "method not found".
   */
  private caughtUp(channel: HttpChannel): Promise<void> {
    const { sessionId } = channel;
    const request = { id: `${SYNC}:${this.syncs++}`, method: SYNC, params: { sessionId } };
    const answer = new Promise<void>((onAnswer) =>
      remember(this.sent, request.id, { channel, onAnswer }),
    );
    const text = toJson({ jsonrpc: '2.0', ...request });
    this.post(text, { kind: 'request', ...request }, channel, sessionId);
    return within(SYNC_MS, answer);
  }

  private deliver(message: Message, text: string): void {
    if (this.aborter.signal.aborted) return;
    this.receiver.receiveParsed(message, text.length, undefined, text);
  }

  private channelOf(sessionId: string | undefined, root?: string): HttpChannel {
    if (sessionId === undefined) return this.main;
    let channel = this.sessions.get(sessionId);
    if (!channel) {
      channel = new HttpChannel(sessionId, root, this.http, this, this.settings);
      this.sessions.set(sessionId, channel);
      if (this.sessions.size > MAX_STREAMS) {
        this.fail(new Error(`more than ${MAX_STREAMS} sessions are open on one HTTP connection`));
      }
    }
    return channel;
  }

  /** Opens the stream of a session that the agent has named (CLI-17, CLI-18). */
  private watch(sessionId: string | undefined, root?: string): void {
    if (sessionId === undefined || this.closing) return;
    const channel = this.channelOf(sessionId, root);
    channel.listen().catch((error: Error) => channel.isClosed || this.streamFailed(channel, error));
  }

  /** Gives up the sockets of a session that is not open, and of its subagents. */
  private release(ended: HttpChannel): void {
    for (const { channel } of this.sent.values()) if (channel === ended) return;
    for (const [sessionId, channel] of this.sessions) {
      if (channel !== ended && channel.root !== ended.sessionId) continue;
      channel.close();
      this.sessions.delete(sessionId);
    }
  }

  private streamFailed(channel: HttpChannel, error: Error): void {
    const isConflict = error instanceof HttpStatusError && error.status === 409;
    if (!isConflict || channel === this.main) return this.fail(error);
    channel.conflict = error;
    this.failRequests(channel, error);
  }

  private failRequests(channel: HttpChannel, error: Error): void {
    for (const [id, request] of this.sent) {
      if (request.channel === channel) this.failRequest(id, error);
    }
  }

  private failRequest(id: unknown, cause: Error): void {
    const data =
      cause instanceof HttpStatusError ? { status: cause.status, body: cause.body } : undefined;
    const error = { code: RpcCode.InternalError, message: cause.message, data };
    const message = { jsonrpc: '2.0', id, error };
    this.answered(message, toJson(message));
  }

  private fail(error: Error): void {
    if (this.closing) return;
    // Not at once, since the failure may be found in the middle of a send.
    this.closing = Promise.resolve().then(() => this.finish(error));
  }

  private async finish(error?: Error): Promise<void> {
    this.aborter.abort();
    for (const { onAnswer } of this.sent.values()) onAnswer?.();
    this.gate.open();
    this.receiver.closed(error);
    await this.http.end();
    // The server gets to end the streams. For each one that is aborted, Node's `fetch` opens a
    // spare socket, which a server that is shutting down would wait for.
    await within(LAST_WORDS_MS, Promise.all(this.channels.map(({ read }) => read)));
    for (const channel of this.channels) channel.close();
  }
}

function remember<Value>(routes: Map<unknown, Value>, id: unknown, value: Value): void {
  forgetOldest(routes.set(id, value), MAX_ROUTES);
}

function parseObject(text: string): Message | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
