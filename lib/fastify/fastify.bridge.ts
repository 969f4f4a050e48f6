import type { OutgoingHttpHeaders } from 'node:http';
import type { Http2ServerRequest, Http2Session } from 'node:http2';
import type { RuntimeOptions } from '../context/runtime-options.js';
import { logFailure } from '../pipeline/error.mapper.js';
import { HttpExchange } from '../transports/remote/http.exchange.js';
import {
  RemoteServer,
  type RemoteAgent,
  type RemoteRoute,
} from '../transports/remote/remote.server.js';
import type { FastifyInstance, FastifyReply, FastifyRequest } from './fastify.types.js';
import type { UnparsedBodies } from './unparsed.body.js';
import { UpgradeRouter } from './upgrade.router.js';

const EXPOSE = 'access-control-expose-headers';

/** Hands Fastify's requests to the remote transports. Loaded only if the app has a controller. */
export class FastifyBridge {
  private readonly server: RemoteServer;
  private readonly upgrades: UpgradeRouter;
  private readonly routes = new Map<unknown, RemoteRoute>();
  /** An idle HTTP/2 session would keep the server from closing. */
  private readonly sessions = new Set<Http2Session>();

  /** @param agents What each controller serves, by its class. */
  constructor(
    fastify: FastifyInstance,
    urls: readonly string[],
    private readonly bodies: UnparsedBodies,
    agents: ReadonlyMap<unknown, RemoteAgent>,
    options: RuntimeOptions,
  ) {
    this.server = new RemoteServer(options);
    this.upgrades = new UpgradeRouter(fastify, urls);
    for (const [controller, agent] of agents) this.routes.set(controller, this.server.route(agent));
  }

  /** Returns at once, so that a global `timeout` interceptor cannot end a stream. */
  handle(controller: unknown, request: FastifyRequest, reply: FastifyReply): void {
    reply.hijack();
    const { raw, method, headers, ip } = request;
    const caller = { user: request.user ?? raw.user ?? undefined, headers, ip };
    const inherited = exposing(reply.getHeaders());
    const { stream } = raw as unknown as Partial<Http2ServerRequest>;
    // The client may have left while the guards ran.
    const isGone = (stream ?? raw.socket).destroyed;
    const exchange = new HttpExchange(
      method,
      caller,
      this.bodies.bodyOf(request),
      reply.raw,
      inherited,
      isGone,
    );
    if (stream?.session) this.track(stream.session);
    if (isGone) return;

    const take = this.upgrades.takerOf(raw, reply.raw);
    const route = this.routes.get(controller) as RemoteRoute;
    route(exchange, take && { request: raw, headers: inherited, take }).catch((error: unknown) => {
      if (!exchange.isOver) logFailure('An ACP request failed', error);
      exchange.reply(500, 'Internal error');
    });
  }

  async close(): Promise<void> {
    await this.server.close();
    for (const session of this.sessions) session.close();
  }

  private track(session: Http2Session): void {
    if (this.sessions.has(session)) return;
    this.sessions.add(session);
    session.once('close', () => this.sessions.delete(session));
  }
}

/** A page can read the connection's id only if CORS exposes its header (HTTP-28). */
function exposing(headers: OutgoingHttpHeaders): OutgoingHttpHeaders {
  const exposed = [headers[EXPOSE] ?? [], 'Acp-Connection-Id', 'Acp-Session-Id'].flat();
  return { ...headers, [EXPOSE]: exposed.join(', ') };
}
