import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { Client } from '@modelcontextprotocol/sdk/client/index.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { Logger } from '@nestjs/common';
import type { AcpConnection } from '../../context/acp-connection.js';
import { loadPeer } from '../../protocol/optional-peer.js';
import type { McpServer } from '../../protocol/types.js';
import { excerpt } from '../../rpc/json.js';

/** `npx` may have to download the server first. */
export const START_TIMEOUT_MS = 60_000;

const logger = new Logger('AcpMcp');

/** Connects to one of a session's MCP servers. Whatever was started is stopped if that fails. */
export async function connectMcp(
  server: McpServer,
  connection: AcpConnection,
  cwd: string,
  signal: AbortSignal,
): Promise<Client> {
  const { Client } = await loadPeer(
    '@modelcontextprotocol/sdk',
    'Connecting to an MCP server',
    () => import('@modelcontextprotocol/sdk/client/index.js'),
  );
  const transport = await ('type' in server
    ? urlTransport(server, connection)
    : stdioTransport(server, connection.remote ? undefined : cwd));
  const client = new Client({ name: 'nestjs-acp', version: '1' });
  // The SDK's own timeout and signal cover the handshake, but not an SSE stream that never opens.
  const limit = AbortSignal.any([signal, AbortSignal.timeout(START_TIMEOUT_MS)]);
  try {
    await untilAborted(client.connect(transport), limit);
    return client;
  } catch (error) {
    await transport.close();
    throw error;
  }
}

/** Settles as `work` does, or rejects when `signal` aborts. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason as Error);
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort, { once: true });
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

type Pairs = readonly { name: string; value: string }[];

const toRecord = (pairs: Pairs): Record<string, string> =>
  Object.fromEntries(pairs.map(({ name, value }) => [name, value]));

async function stdioTransport(
  { name, command, args, env }: Exclude<McpServer, { type: string }>,
  cwd?: string,
): Promise<Transport> {
  const { StdioClientTransport } = await import('@modelcontextprotocol/sdk/client/stdio.js');
  // The SDK passes on only a few harmless variables of ours, so the agent's keys stay here.
  const transport = new StdioClientTransport({
    command,
    args,
    env: toRecord(env),
    cwd,
    stderr: 'pipe',
  });
  const lines = createInterface({ input: transport.stderr as Readable });
  lines.on('line', (line) => logger.debug(`${excerpt(name)}: ${excerpt(line, 1000)}`));
  return transport;
}

async function urlTransport(
  { type, url, headers }: Extract<McpServer, { type: string }>,
  connection: AcpConnection,
): Promise<Transport> {
  const check = async (target: URL): Promise<void> => {
    if (!(await connection.allowsMcpUrl(target)))
      throw new Error('its URL is not allowed by http.allowMcpUrl');
  };
  if (!URL.canParse(url)) throw new Error('its URL is not valid');
  await check(new URL(url));
  const options = {
    requestInit: { headers: toRecord(headers) },
    // For a remote client each request is checked, and none may be led elsewhere by a redirect.
    fetch: async (target: string | URL, init?: RequestInit): Promise<Response> => {
      await check(new URL(target));
      return fetch(target, connection.remote ? { ...init, redirect: 'error' } : init);
    },
  };
  if (type === 'sse') {
    const { SSEClientTransport } = await import('@modelcontextprotocol/sdk/client/sse.js');
    return new SSEClientTransport(new URL(url), options);
  }
  const { StreamableHTTPClientTransport } =
    await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
  return new StreamableHTTPClientTransport(new URL(url), options);
}
