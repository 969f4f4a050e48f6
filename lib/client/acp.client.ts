import { AcpClientBase } from './client.base.js';
import { ClientConnection } from './client.connection.js';
import type { AcpClientHandlers } from './client.handlers.js';
import { resolveSettings, type AcpClientOptions } from './client.options.js';
import { AcpClientSession, type OpenedSession } from './client.session.js';
import { openTarget, type AcpTarget } from './client.target.js';

/**
 * A connection to any ACP agent. It needs no Nest application.
 *
 * @example
 * const agent = await AcpClient.connect({ command: 'gemini', args: ['--acp'] });
 * const session = await agent.newSession({ cwd: '/project' });
 * const { text } = await session.prompt('Fix the build');
 * await agent.close();
 */
export class AcpClient extends AcpClientBase<AcpClientSession> {
  private constructor(connection: ClientConnection) {
    super(connection);
  }

  /**
   * Connects and initializes, advertising what `handlers` can do.
   *
   * @throws AcpPeerError if the handshake fails; the connection is then closed. An `Error` if the
   * command cannot be started.
   */
  static async connect(
    target: AcpTarget,
    handlers: AcpClientHandlers = {},
    options: AcpClientOptions = {},
  ): Promise<AcpClient> {
    const settings = resolveSettings(options);
    settings.signal?.throwIfAborted();
    const connection = new ClientConnection(await openTarget(target, settings), handlers, settings);
    await connection.initialize();
    return new AcpClient(connection);
  }

  /** @internal */
  protected wrap(opened: OpenedSession): AcpClientSession {
    return new AcpClientSession(opened);
  }
}
