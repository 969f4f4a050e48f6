import { Logger, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { setImmediate } from 'node:timers/promises';
import { SessionStore } from '../session/session.store.js';
import { cutoffOf } from '../session/timestamp.js';

/** The options that the database stores share. */
export interface PruneOptions {
  /**
   * Removes sessions that have not changed for this long: on connecting, and then every hour, or
   * every `pruneAfterMs` if that is shorter.
   * @defaultValue none; sessions are kept until they are deleted
   */
  readonly pruneAfterMs?: number;
}

const HOUR_MS = 3_600_000;
/** Sessions per transaction, so that pruning never holds up a turn for long. */
const PRUNE_BATCH = 100;

const logger = new Logger('Acp');

/** What the database stores share: when they connect, close and prune. */
export abstract class DatabaseSessionStore<Connection>
  extends SessionStore
  implements OnModuleInit, OnApplicationShutdown
{
  private connecting?: Promise<Connection>;
  private isClosed = false;
  private readonly running = new Set<Promise<unknown>>();
  private readonly pruneAfterMs?: number;
  private pruneTimer?: NodeJS.Timeout;

  /**
   * @param known The names of the subclass's own options.
   * @internal
   */
  protected constructor(options: PruneOptions, known: readonly string[]) {
    super();
    const { name } = new.target;
    const names = [...known, 'pruneAfterMs'];
    const unknown = Object.keys(options).find((key) => !names.includes(key));
    if (unknown !== undefined) {
      throw new TypeError(`${name} has no option \`${unknown}\`. It has: ${names.join(', ')}.`);
    }
    const age = (this.pruneAfterMs = options.pruneAfterMs);
    if (age !== undefined && !(Number.isFinite(age) && age >= 1000)) {
      throw new RangeError(`${name}'s pruneAfterMs must be a number of milliseconds from 1000`);
    }
  }

  /**
   * Connects, and creates or migrates the tables. Without this call, the first use does it.
   *
   * @throws StoreFormatError if the data is corrupt, foreign or from a later release.
   */
  async open(): Promise<void> {
    this.isClosed = false;
    await this.use(() => undefined);
  }

  /** Waits for the calls under way, and disconnects. Later calls fail, until {@link open}. */
  async close(): Promise<void> {
    const { connecting } = this;
    this.isClosed = true;
    this.connecting = undefined;
    clearTimeout(this.pruneTimer);
    await Promise.allSettled(this.running);
    await connecting?.then(
      (connection) => this.disconnect(connection),
      () => undefined,
    );
  }

  onModuleInit(): Promise<void> {
    return this.open();
  }

  /** The last of Nest's shutdown hooks: sessions are closed and written in the earlier ones. */
  onApplicationShutdown(): Promise<void> {
    return this.close();
  }

  async prune(date: Date): Promise<number> {
    const cutoff = cutoffOf(date);
    for (let total = 0; ;) {
      const count = await this.use((db) => this.removeOlder(db, cutoff, PRUNE_BATCH));
      total += count;
      if (count < PRUNE_BATCH) return total;
      await setImmediate();
    }
  }

  /** @internal */
  protected abstract connect(): Promise<Connection>;

  /** @internal */
  protected abstract disconnect(connection: Connection): Promise<void>;

  /**
   * Removes at most `limit` sessions whose `updatedAt` is below `cutoff`, and counts them.
   * @internal
   */
  protected abstract removeOlder(
    connection: Connection,
    cutoff: number,
    limit: number,
  ): Promise<number>;

  /**
   * Runs `work` once connected. If connecting fails, the next call tries again.
   * @internal
   */
  protected async use<T>(work: (connection: Connection) => T | Promise<T>): Promise<T> {
    if (this.isClosed) throw new Error(`The ${this.constructor.name} is closed`);
    const result = (this.connecting ??= this.start()).then(work);
    this.running.add(result);
    try {
      return await result;
    } finally {
      this.running.delete(result);
    }
  }

  private async start(): Promise<Connection> {
    try {
      const connection = await this.connect();
      this.pruneIn(0);
      return connection;
    } catch (error) {
      this.connecting = undefined;
      throw error;
    }
  }

  private pruneIn(delayMs: number): void {
    const age = this.pruneAfterMs;
    if (age === undefined || this.isClosed) return;
    clearTimeout(this.pruneTimer);
    this.pruneTimer = setTimeout(() => {
      void this.prune(new Date(Math.max(0, Date.now() - age)))
        .catch((error: Error) => {
          if (!this.isClosed) logger.warn(`Old sessions could not be pruned: ${error.message}`);
        })
        .then(() => this.pruneIn(Math.min(age, HOUR_MS)));
    }, delayMs).unref();
  }
}
