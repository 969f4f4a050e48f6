export { AcpError, AcpErrorCode, CapabilityError } from '../protocol/errors.js';
export { AcpPeerError } from '../rpc/peer.error.js';
export type { CommandTarget } from '../transports/client/process.transport.js';
export type { UrlTarget } from '../transports/client/remote.address.js';
export { AcpClient } from './acp.client.js';
export type { SessionSetup } from './client.base.js';
export type {
  AcpClientHandlers,
  CallContext,
  FormRequest,
  TerminalHandlers,
  TurnHandlers,
  UrlRequest,
} from './client.handlers.js';
export type { AcpClientOptions } from './client.options.js';
export type { AcpClientSession, PromptInput, PromptOptions } from './client.session.js';
export type { AcpTarget } from './client.target.js';
export type { AcpTurn, TurnResult } from './client.turn.js';
export { localFiles, localTerminals } from './local.handlers.js';
export type { PermissionAnswer } from './permission.answer.js';
export type { V2SessionUpdate } from './v2/v2.types.js';
