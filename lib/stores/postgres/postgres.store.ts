import { createHash } from 'node:crypto';
import type {
  LogChanges,
  SessionKey,
  SessionQuery,
  StoredSession,
} from '../../session/session.store.js';
import { DatabaseSessionStore, type PruneOptions } from '../database.store.js';
import { StoreFormatError } from '../store.format.js';
import { escapeText, toSession, type SessionRow } from '../stored.text.js';
import { openPool, type PoolHandle, type PostgresPool } from './postgres.pool.js';
import { migrate } from './postgres.schema.js';
import { statementsFor, type Statements } from './postgres.statements.js';

/** The options of a {@link PostgresSessionStore}. */
export interface PostgresSessionStoreOptions extends PruneOptions {
  /**
   * Where the tables are. It is created if it is missing.
   * @defaultValue the first schema of the connection's `search_path`
   */
  readonly schema?: string;
}

interface Database extends PoolHandle {
  readonly sql: Statements;
}

/** PostgreSQL silently cuts a longer name short. */
const MAX_NAME_BYTES = 63;

/**
 * Keeps sessions in PostgreSQL, where several servers can share them. Given a URL, it needs the
 * package `pg`.
 *
 * @example
 * AcpModule.forRoot({ store: new PostgresSessionStore('postgres://localhost/app') });
 */
export class PostgresSessionStore extends DatabaseSessionStore<Database> {
  /** Hidden from inspection, since a URL may hold a password. */
  readonly #database: string | PostgresPool;
  private readonly schema?: string;

  /** @param database A `postgres://` URL; or the app's `Pool`, which the store never ends. */
  constructor(database: string | PostgresPool, options: PostgresSessionStoreOptions = {}) {
    super(options, ['schema']);
    this.#database = typeof database === 'string' ? database.trim() : database;
    if (!isDatabase(this.#database)) {
      throw new TypeError('PostgresSessionStore takes a postgres:// URL, or a Pool from pg');
    }
    const schema = (this.schema = options.schema?.trim());
    if (schema === '' || Buffer.byteLength(schema ?? '') > MAX_NAME_BYTES) {
      throw new RangeError(`PostgresSessionStore's schema must have 1 to ${MAX_NAME_BYTES} bytes`);
    }
  }

  async create(session: StoredSession): Promise<boolean> {
    const { agent, id, owner, cwd, updatedAt, fence, data } = session;
    const hashes = [hash(agent, id), hash(agent, owner), hash(agent, owner, cwd)];
    const texts = [agent, id, owner, cwd].map(escapeText);
    return (await this.query('create', ...hashes, ...texts, updatedAt, fence, data)).rowCount === 1;
  }

  async get({ agent, id }: SessionKey): Promise<StoredSession | undefined> {
    return (await this.sessions('get', hash(agent, id))).at(0);
  }

  async acquire({ agent, id }: SessionKey): Promise<StoredSession | undefined> {
    return (await this.sessions('acquire', hash(agent, id))).at(0);
  }

  async write(session: StoredSession, { clear, put }: LogChanges): Promise<boolean> {
    const { agent, id, owner, cwd, updatedAt, fence, data } = session;
    const { rowCount } = await this.query(
      'write',
      ...[hash(agent, id), fence, updatedAt, hash(agent, owner, cwd), escapeText(cwd), data],
      clear,
      put.map(({ log }) => log),
      put.map(({ position }) => position),
      put.map(({ value }) => value),
    );
    return rowCount === 1;
  }

  async read(key: SessionKey, log: string, from: number, limit: number): Promise<string[]> {
    const { rows } = await this.query('read', hash(key.agent, key.id), log, from, limit);
    return (rows as { value: string }[]).map(({ value }) => value);
  }

  list({ agent, owner, cwd, after, limit }: SessionQuery): Promise<StoredSession[]> {
    const start = after ? [after.updatedAt, hash(agent, after.id)] : [2 ** 53, Buffer.of()];
    return cwd === undefined
      ? this.sessions('list', hash(agent, owner), ...start, limit)
      : this.sessions('listIn', hash(agent, owner, cwd), ...start, limit);
  }

  async delete({ agent, id }: SessionKey): Promise<void> {
    await this.query('delete', hash(agent, id));
  }

  /** @internal */
  protected async connect(): Promise<Database> {
    const handle = await openPool(this.#database);
    try {
      return { ...handle, sql: statementsFor(await migrate(handle.pool, this.schema)) };
    } catch (cause) {
      await handle.end();
      if (cause instanceof StoreFormatError) throw cause;
      // A host with several addresses that all refuse gives an error with a code and no message.
      const { message, code } = cause as NodeJS.ErrnoException;
      throw new Error(`PostgresSessionStore cannot use its database: ${message || code}`, {
        cause,
      });
    }
  }

  /** @internal */
  protected disconnect(database: Database): Promise<void> {
    return database.end();
  }

  /** @internal */
  protected async removeOlder(db: Database, cutoff: number, limit: number): Promise<number> {
    return (await db.pool.query(db.sql.prune, [cutoff, limit])).rowCount ?? 0;
  }

  private query(name: keyof Statements, ...values: unknown[]): ReturnType<PostgresPool['query']> {
    return this.use(({ pool, sql }) => pool.query(sql[name], values));
  }

  private async sessions(name: keyof Statements, ...values: unknown[]): Promise<StoredSession[]> {
    return ((await this.query(name, ...values)).rows as SessionRow[]).map(toSession);
  }
}

/** An index entry holds at most 2,704 bytes, and an id, an owner or a path may be longer. */
function hash(...parts: string[]): Buffer {
  return createHash('sha256').update(JSON.stringify(parts)).digest();
}

function isDatabase(value: string | Partial<PostgresPool> | undefined): boolean {
  if (typeof value === 'string') return /^postgres(ql)?:\/\//i.test(value);
  // A `Client` has both methods too, but only it can escape a name.
  return Boolean(value?.query && value.connect && !('escapeIdentifier' in value));
}
