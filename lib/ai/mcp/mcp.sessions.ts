import { once } from 'node:events';
import { Injectable, Logger, type OnApplicationShutdown } from '@nestjs/common';
import type { AcpConnection } from '../../context/acp-connection.js';
import type { AcpRequest } from '../../context/acp-request.js';
import type { AcpSession } from '../../context/acp-session.js';
import type { PromptContext } from '../../context/prompt-context.js';
import type { McpServer } from '../../protocol/types.js';
import { excerpt } from '../../rpc/json.js';
import { describeFailure } from '../tools/tool.failure.js';
import type { ModelTool } from '../tools/tool.set.js';
import { connectMcp, untilAborted } from './mcp.connect.js';
import { listMcpTools, withUsableNames } from './mcp.tools.js';

const MAX_SERVERS = 32;

interface Connected {
  readonly tools: readonly ModelTool[];
  /** What the user has yet to be told. */
  readonly failures: { name: string; reason: string }[];
}

/** Connects a session's MCP servers at its first model turn, and closes them with the session. */
@Injectable()
export class McpSessions implements OnApplicationShutdown {
  private readonly logger = new Logger('AcpMcp');
  private readonly sessions = new WeakMap<AcpSession, Promise<Connected>>();
  /** One for each server, until it is closed. */
  private readonly lifetimes = new Set<Promise<unknown>>();

  async toolsOf(request: AcpRequest): Promise<readonly ModelTool[]> {
    const turn = request.turn as PromptContext;
    const { session } = turn;
    if (session.mcpServers.length === 0) return [];
    const connecting = this.sessions.get(session) ?? this.connectAll(session, request.connection);
    this.sessions.set(session, connecting);
    const { tools, failures } = await untilAborted(connecting, turn.signal);
    for (const { name, reason } of failures.splice(0)) {
      await turn.sendNotice({
        severity: 'warning',
        title: `The MCP server ${excerpt(name)} is not available`,
        description: reason,
      });
    }
    return tools;
  }

  /** Sessions have closed by now; this keeps the process until their servers have too. */
  async onApplicationShutdown(): Promise<void> {
    await Promise.all(this.lifetimes);
  }

  private async connectAll(session: AcpSession, connection: AcpConnection): Promise<Connected> {
    const failures: Connected['failures'] = [];
    const lists = session.mcpServers.map(async (server, index) => {
      try {
        if (index >= MAX_SERVERS) throw new Error(`a session has at most ${MAX_SERVERS} servers`);
        return await this.connect(server, session, connection);
      } catch (error) {
        this.logger.warn(`The MCP server ${excerpt(server.name)} is not available`);
        failures.push({ name: server.name, reason: describeFailure(error).slice(0, 500) });
        return [];
      }
    });
    return { tools: withUsableNames((await Promise.all(lists)).flat()), failures };
  }

  private async connect(
    server: McpServer,
    { cwd, signal }: AcpSession,
    connection: AcpConnection,
  ): Promise<ModelTool[]> {
    // Each server listens to a signal of its own, since many listeners on one draw a warning.
    const closing = AbortSignal.any([signal]);
    const connecting = connectMcp(server, connection, cwd, closing);
    const lifetime: Promise<unknown> = connecting
      .then(async (client) => {
        if (!closing.aborted) await once(closing, 'abort');
        await client.close();
      })
      .catch(() => undefined)
      .finally(() => this.lifetimes.delete(lifetime));
    this.lifetimes.add(lifetime);
    return listMcpTools(await connecting, server.name, closing);
  }
}
