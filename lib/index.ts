export { AcpConnection } from './context/acp-connection.js';
export { AcpRequest } from './context/acp-request.js';
export { AcpSession, type SessionMemory } from './context/acp-session.js';
export { ClientApi } from './context/client-api.js';
export type {
  FormAnswer,
  FormElicitation,
  UrlAnswer,
  UrlElicitation,
} from './context/elicitation.js';
export {
  AcpArgumentsHost,
  AcpExecutionContext,
  type AcpContextType,
} from './context/execution-context.js';
export { NegotiatedCapabilities } from './context/negotiated-capabilities.js';
export {
  PromptContext,
  type Choice,
  type PlanStep,
  type PromptOutput,
  type UpdateTransform,
} from './context/prompt-context.js';
export type { CommandInfo, ConfigOption } from './context/settings.js';
export { ToolCall, type FileDiff, type ToolOptions } from './context/tool-call.js';
export type {
  CommandLine,
  ExecuteOptions,
  ExecuteResult,
  ReadOptions,
} from './context/workspace.js';
export { AcpAgent, AcpHandlers, type AcpAgentOptions } from './decorators/agent.decorator.js';
export {
  Authenticate,
  ExtNotification,
  ExtRequest,
  Initialize,
  Logout,
} from './decorators/connection.decorator.js';
export {
  ConfigId,
  ConfigValue,
  Ctx,
  Params,
  Principal,
  SessionId,
} from './decorators/parameter.decorator.js';
export {
  AcpArgumentResolver,
  AcpReturnValueHandler,
  type AcpParameter,
} from './decorators/plugin.decorator.js';
export {
  Cancel,
  Command,
  Prompt,
  type CommandOptions,
  type PromptOptions,
} from './decorators/prompt.decorator.js';
export { DisableProvider, ListProviders, SetProvider } from './decorators/provider.decorator.js';
export {
  CloseSession,
  DeleteSession,
  ForkSession,
  ListSessions,
  LoadSession,
  NewSession,
  OpenSession,
  ResumeSession,
  SetSessionConfigOption,
  SetSessionMode,
} from './decorators/session.decorator.js';
export { AcpController, type AcpControllerOptions } from './fastify/acp-controller.decorator.js';
export { AcpMethodBinder, type BoundMethod } from './module/acp-method.binder.js';
export { AcpModule } from './module/acp.module.js';
export type { AcpModuleOptions } from './module/acp.options.js';
export { AcpServer, type ServedConnection, type ServeOptions } from './module/acp.server.js';
export { serveStdio, type ServeStdioOptions } from './module/serve-stdio.js';
export { AcpAuthGuard } from './pipeline/auth.guard.js';
export { AcpLoggingInterceptor } from './pipeline/logging.interceptor.js';
export {
  AcpError,
  AcpErrorCode,
  CapabilityError,
  PermissionDeniedError,
  SessionNotFoundError,
} from './protocol/errors.js';
export type {
  AuthenticateRequest,
  AuthMethod,
  ContentBlock,
  DeleteSessionRequest,
  DisableProviderRequest,
  ElicitationSchema,
  ForkSessionRequest,
  Implementation,
  InitializeRequest,
  InitializeResponse,
  ListProvidersResponse,
  ListSessionsRequest,
  ListSessionsResponse,
  LoadSessionRequest,
  McpServer,
  NewSessionRequest,
  PromptRequest,
  RequestPermissionRequest,
  ResumeSessionRequest,
  SessionConfigOption,
  SessionInfo,
  SessionMode,
  SessionUpdate,
  SetProviderRequest,
  StopReason,
  SystemPrompt,
  ToolKind,
  UpdateOf,
} from './protocol/types.js';
export type { RequestOptions } from './rpc/outgoing-requests.js';
export { AcpPeerError } from './rpc/peer.error.js';
export type { CloseReason, Envelope, Transport, TransportReceiver } from './rpc/transport.js';
export {
  SessionStore,
  type LogChanges,
  type LogEntry,
  type SessionKey,
  type SessionQuery,
  type StoredSession,
} from './session/session.store.js';
export { MemorySessionStore, type MemorySessionStoreOptions } from './stores/memory.store.js';
export {
  AcpClientModule,
  getAcpClientToken,
  InjectAcpClient,
} from './client/nest/acp-client.module.js';
export { AcpClientRef, type AcpClientModuleOptions } from './client/nest/acp-client.ref.js';
