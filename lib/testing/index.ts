export { InMemoryTransportPair } from '../transports/in-memory.transport.js';
export type { RecordedMessage, RecordedRequest } from './conversation.js';
export { MockAcpAgent, type MockAcpAgentOptions, type MockAgentCall } from './mock-acp.agent.js';
export { MockAcpClient } from './mock-acp.client.js';
export type { MockAcpSession } from './mock-acp.session.js';
export type { MockAcpClientOptions, Script } from './mock-client.options.js';
export type { MockTerminal, TerminalScript } from './mock.terminals.js';
export { sessionStoreContract, type SessionStoreCase } from './store.contract.js';
export {
  transportContract,
  type ConnectTransport,
  type FarEnd,
  type TransportCase,
} from './transport.contract.js';
