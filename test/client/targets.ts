import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import {
  createNodeHttpHandler,
  createNodeWebSocketUpgradeHandler,
} from '@agentclientprotocol/sdk/experimental/node';
import { AcpServer } from '@agentclientprotocol/sdk/experimental/server';
import type { AgentConnector } from '@agentclientprotocol/sdk/experimental/v2';
import { AcpClient } from 'nestjs-acp/client';
import { WebSocketServer } from 'ws';
import { afterTest } from '../support/app.js';
import { fromRoot } from '../support/process.js';
import { createAgent } from './sdk.agent.mjs';

export const SDK_AGENT = fromRoot('test/client/sdk.agent.mjs');
export const sdkCommand = { command: process.execPath, args: [SDK_AGENT] };

/** Sees each request first. If it returns `true`, it has answered. */
export type Intercept = (request: IncomingMessage, response: ServerResponse) => unknown;

/** Serves the SDK's agent with the SDK's server, on a free port, until the test ends. */
export async function serveSdk(
  intercept: Intercept = () => false,
  token?: string,
  create: () => AgentConnector = createAgent,
) {
  const acp = new AcpServer({ createAgent: create });
  const sockets = new WebSocketServer({ noServer: true });
  sockets.on('headers', (headers) => headers.push('Set-Cookie: node=ws'));
  const [handle, upgrade] = [
    createNodeHttpHandler(acp),
    createNodeWebSocketUpgradeHandler(acp, sockets),
  ];
  const requests: IncomingMessage[] = [];
  const admits = (request: IncomingMessage) => {
    requests.push(request);
    return !token || request.headers.authorization === `Bearer ${token}`;
  };
  const server = createServer(async (request, response) => {
    if (!admits(request)) response.writeHead(401).end('Who are you?');
    else if ((await intercept(request, response)) !== true) handle(request, response);
  }).on('upgrade', (request, socket, head) => {
    if (admits(request)) upgrade(request, socket, head);
    else socket.end('HTTP/1.1 401 Unauthorized\r\nContent-Length: 12\r\n\r\nWho are you?');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = async () => {
    await acp.close();
    server.close();
    server.closeAllConnections();
  };
  afterTest(stop);
  const place = `127.0.0.1:${(server.address() as AddressInfo).port}/acp`;
  return { http: `http://${place}`, ws: `ws://${place}`, requests, stop };
}

/** Breaks an event stream in place of the first write that has `marker` in it. */
export function breakAt(stream: ServerResponse, marker: string) {
  const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
  stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
    if (!Buffer.from(chunk).includes(marker)) return write(chunk, ...rest);
    // An empty write first, whose callback says that the headers have left.
    write('', () => stream.destroy());
    stream.write = () => true;
    return true;
  };
}

/** Connects a client that is closed when the test ends, and opens a session. */
export async function open(...[target, handlers, options]: Parameters<typeof AcpClient.connect>) {
  const warnings: string[] = [];
  const stderr: string[] = [];
  const client = await AcpClient.connect(target, handlers, {
    onWarning: (message) => warnings.push(message),
    onStderr: (line) => stderr.push(line),
    ...options,
  });
  afterTest(() => client.close());
  return { client, warnings, stderr, session: await client.newSession({ cwd: '/w' }) };
}

/** Resolves once a process that is not the test's child, and so sends it no event, has ended. */
export async function gone(pid: number) {
  while (isRunning(pid)) await setTimeout(10);
}

export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    // In a container, nobody may collect an orphan that has ended.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
