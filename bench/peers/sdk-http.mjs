import { createServer } from 'node:http';
import {
  createNodeHttpHandler,
  createNodeWebSocketUpgradeHandler,
} from '@agentclientprotocol/sdk/experimental/node';
import { AcpServer } from '@agentclientprotocol/sdk/experimental/server';
import { WebSocketServer } from 'ws';
import { sdkAgent } from './sdk-agent.mjs';

const acp = new AcpServer({ agent: sdkAgent });
const server = createServer(createNodeHttpHandler(acp));
server.on(
  'upgrade',
  createNodeWebSocketUpgradeHandler(acp, new WebSocketServer({ noServer: true })),
);
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}/acp`));
