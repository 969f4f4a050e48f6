import type { Type } from '@nestjs/common';
import type { ProtocolVersion } from '../protocol/types.js';

/** The options that concern remote clients, over HTTP and WebSocket. */
export interface HttpOptions {
  /**
   * The browser origins that may connect, such as `https://app.example.com`, or a test for them.
   * A request with no `Origin` is not from a browser and always passes.
   * @defaultValue loopback origins
   */
  allowedOrigins: readonly string[] | ((origin: string) => boolean) | undefined;
  /**
   * What identifies a user, from `request.user` or `signIn`. Sessions belong to this id.
   * @defaultValue the user's `id` or `sub`
   */
  principalId(this: void, user: unknown): string | number | undefined;
  /**
   * The largest message; it overrides Fastify's `bodyLimit` on the agent's route.
   * @defaultValue 16 MiB
   */
  maxMessageBytes: number;
  /**
   * The most unread output that one connection may hold.
   * @defaultValue 16 MiB
   */
  maxBufferedBytes: number;
  /**
   * Past this many connections, a new one gets 503.
   * @defaultValue 10,000
   */
  maxConnections: number;
  /**
   * Past this many connections of one `request.user` to this process, a new one gets 429.
   * @defaultValue none
   */
  maxConnectionsPerUser: number | undefined;
  /**
   * How long a connection may stay uninitialized.
   * @defaultValue 30 s
   */
  initTimeoutMs: number;
  /**
   * How long a connection may go without a message in either direction.
   * @defaultValue 30 min
   */
  idleTimeoutMs: number;
  /**
   * The interval of SSE comments and WebSocket pings.
   * @defaultValue 15 s
   */
  keepAliveMs: number;
  /**
   * How long a client that holds the agent up may go without reading.
   * @defaultValue 60 s
   */
  stallTimeoutMs: number;
  /**
   * How long `app.close()` waits for connections to drain.
   * @defaultValue 5 s
   */
  shutdownTimeoutMs: number;
  /**
   * Extends `localWorkspace` to remote clients, who then choose a `cwd` on this server.
   * @defaultValue false
   */
  allowLocalWorkspace: boolean;
  /**
   * Keeps the stdio MCP servers that a remote client names; they are commands for this server to
   * run. Otherwise they are dropped, with a warning.
   * @defaultValue false
   */
  allowStdioMcp: boolean;
  /**
   * Whether this server may connect to an MCP URL that a remote client names.
   * @defaultValue never
   */
  allowMcpUrl(this: void, url: URL, principal: unknown): boolean | Promise<boolean>;
}

/** The module's options with every default filled in, as the layers below the module read them. */
export interface RuntimeOptions {
  /**
   * The protocol versions to speak. Version 2 is a draft, and experimental.
   * @defaultValue `[1]`
   */
  protocolVersions: readonly ProtocolVersion[];
  /**
   * Serves `session/fork` from the store. The method is not yet stable in the protocol.
   * @defaultValue false
   * @experimental
   */
  unstable: boolean;
  /**
   * Whether a prompt that arrives during a turn waits for it or is refused. Version 2 always waits.
   * @defaultValue `'queue'`
   */
  overlappingPrompts: 'queue' | 'reject';
  /**
   * How long a cancelled handler has to finish before its turn is answered without it.
   * @defaultValue 5 s
   */
  cancelGraceMs: number;
  /**
   * Aborts a turn that runs longer.
   * @defaultValue none
   */
  maxPromptDurationMs: number | undefined;
  /**
   * How long accepted requests may still run after the end of stdin.
   * @defaultValue 60 s
   */
  drainTimeoutMs: number;
  /**
   * How long the client has to answer a call that waits on neither a person nor a process.
   * @defaultValue 60 s
   */
  requestTimeoutMs: number;
  /**
   * Sends an unexpected error's message to the client, in place of an id for the log.
   * @defaultValue false
   */
  exposeErrors: boolean;
  /**
   * Lets files and commands use this machine where the client offers none.
   * @defaultValue false
   */
  localWorkspace: boolean;
  /**
   * Global guards, interceptors, pipes and filters that were written for HTTP. They go on running
   * for HTTP requests, and are skipped for ACP calls.
   * @defaultValue `[]`
   */
  httpOnlyEnhancers: readonly (Type | (abstract new (...args: never[]) => unknown))[];
  /**
   * The largest message over stdio.
   * @defaultValue 32 MiB
   */
  maxMessageBytes: number;
  /**
   * The most unread output over stdio.
   * @defaultValue 64 MiB
   */
  maxBufferedBytes: number;
  /**
   * The deepest nesting of JSON in a message.
   * @defaultValue 256
   */
  maxDepth: number;
  /**
   * The most unanswered calls on one connection, in each direction.
   * @defaultValue 1024
   */
  maxPendingRequests: number;
  /**
   * The most bytes that a connection's unanswered calls may have together.
   * @defaultValue 64 MiB
   */
  maxPendingBytes: number;
  /**
   * The most open sessions on one connection.
   * @defaultValue 1024
   */
  maxSessions: number;
  http: HttpOptions;
}
