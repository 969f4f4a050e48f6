import { Logger } from '@nestjs/common';
import { logFailure } from '../../pipeline/error.mapper.js';
import { AcpError, AcpErrorCode } from '../../protocol/errors.js';
import type { IncomingCall } from '../../rpc/incoming-call.js';
import { OpenSession, type SessionPast, type SessionSetup } from '../../session/open-session.js';
import type { SessionLease } from '../session.lease.js';
import { answer, fieldsOf, type Request } from './answer.js';
import { checkSetup, type SetupParams } from './session.setup.js';

type Handle = () => Promise<unknown>;

const logger = new Logger('Acp');

/**
 * What `session/new`, `load`, `resume` and `fork` have in common: the hooks, the answer, and
 * leaving nothing behind when any part of the call fails, an interceptor included.
 */
export class SessionOpening {
  private readonly setup: SessionSetup;
  private lease?: SessionLease;
  private fields: Record<string, unknown> = {};
  /** Whether this call added the session to the store. */
  private isCreated = false;
  private isComplete = false;
  private isAbandoned = false;
  private attempt?: Promise<unknown>;

  /** @throws AcpError if the params cannot be served. */
  constructor(
    private readonly request: Request<SetupParams>,
    readonly call: IncomingCall,
  ) {
    this.setup = checkSetup(request.params, request.connection);
    request.params = { ...request.params, mcpServers: [...this.setup.mcpServers] };
    request.session = undefined;
  }

  /** @param open Makes the session with this object's other methods, and returns it. */
  run(
    open: (handle: Handle) => Promise<OpenSession>,
    beforeAnswer?: (session: OpenSession) => void,
  ): Promise<void> {
    const { identity } = this.request.connection;
    const { epoch } = identity;
    return answer(
      this.request,
      this.call,
      (handle) => (this.attempt = this.try(() => open(handle))),
      {
        confirm: () => {
          if (!this.lease || !this.isComplete) {
            const message = 'An enhancer answered for a session that was not opened';
            throw new AcpError(AcpErrorCode.InternalError, message);
          }
          this.lease.assertHeld();
          if (identity.epoch !== epoch) {
            throw new AcpError(
              AcpErrorCode.RequestCancelled,
              'The user changed while the session was opening',
            );
          }
          beforeAnswer?.(this.lease.session);
        },
        answered: () => {
          const lease = this.lease as SessionLease;
          this.request.connection.sessions.publish(lease);
          lease.session.announce();
        },
        undo: () => {
          this.isAbandoned = true;
          // An interceptor that timed out has left the work running; it cleans up when it ends.
          return this.attempt ? undefined : this.rollBack();
        },
      },
    );
  }

  /** Makes the session object. The client cannot name it yet. */
  draft(id: string, past?: SessionPast): SessionLease {
    const { connection } = this.request;
    const session = new OpenSession(id, this.setup, connection.runtime.template, past);
    this.lease = connection.sessions.lease(session);
    this.request.session = session;
    return this.lease;
  }

  /** Gives the session its way to the client, once its id is final. */
  connect({ session }: SessionLease): void {
    session.port = this.request.connection.dialect.sessionPort(session.id, this.call);
  }

  /** Adds the session to the store, if there is one. */
  async create({ session, owner }: SessionLease): Promise<void> {
    await session.journal?.create(
      { agent: this.request.connection.runtime.name, id: session.id },
      owner,
    );
    this.isCreated = true;
  }

  /** Runs the method's own hook, and returns the session id that it asks for, if any. */
  async runHook(lease: SessionLease, handle: Handle): Promise<unknown> {
    const returned = await handle();
    await lease.opened();
    this.addFields(returned);
    return this.fields.sessionId;
  }

  async runOpenHook(): Promise<void> {
    this.addFields(await this.request.connection.runtime.hook('open')?.call(this.request));
  }

  private addFields(returned: unknown): void {
    const { modes, configOptions, ...fields } = fieldsOf(returned);
    if (modes || configOptions) {
      logger.warn('A hook returned settings, which are ignored. Use session.setConfigOptions().');
    }
    this.fields = { ...this.fields, ...fields };
  }

  private async try(open: () => Promise<OpenSession>): Promise<object> {
    try {
      if (this.lease) await this.rollBack(); // An interceptor is retrying.
      const session = await open();
      if (this.isAbandoned) throw new AcpError(AcpErrorCode.RequestCancelled, 'The call is over');
      this.isComplete = true;
      return { ...this.fields, sessionId: session.id, ...session.settings.snapshot() };
    } catch (error) {
      await this.rollBack();
      throw error;
    } finally {
      this.attempt = undefined;
    }
  }

  private async rollBack(): Promise<void> {
    const { lease, isCreated } = this;
    this.lease = undefined;
    this.fields = {};
    this.isCreated = this.isComplete = false;
    await lease?.closeQuietly();
    if (!isCreated) return;
    await lease?.session.journal?.discard().catch((error: unknown) => {
      logFailure('A session that failed to open could not be removed from the store', error);
    });
  }
}
