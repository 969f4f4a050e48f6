import { join } from 'node:path';
import { MemorySessionStore, type SessionStore } from 'nestjs-acp';
import { PostgresSessionStore } from 'nestjs-acp/postgres';
import { SqliteSessionStore } from 'nestjs-acp/sqlite';
import { afterTest } from '../support/app.js';
import { PostgreSQL, usePostgres } from '../support/postgres.js';
import { temporaryDirectory } from '../support/process.js';
import { describeWith } from '../support/programs.js';

/** A store for a value of `PROBE_STORE`, which is closed when the test ends. */
export function storeAt(address: string, options = {}) {
  const store = address.startsWith('sqlite:')
    ? new SqliteSessionStore(address.slice('sqlite:'.length), options)
    : new PostgresSessionStore(address, options);
  afterTest(() => store.close());
  return store;
}

/** Runs a suite on each database. `create` makes an empty one, and returns its `PROBE_STORE`. */
export function describeDatabases(title: string, suite: (create: () => Promise<string>) => void) {
  describe(`${title}, on SQLite`, () => {
    suite(async () => `sqlite:${join(temporaryDirectory(), 'sessions.db')}`);
  });
  describeWith({ PostgreSQL })(`${title}, on PostgreSQL`, () => {
    const server = usePostgres();
    suite(() => server.database());
  });
}

/** Runs a suite on each of the three stores. */
export function describeStores(
  title: string,
  suite: (create: () => Promise<SessionStore>) => void,
) {
  describe(`${title}, in memory`, () => suite(async () => new MemorySessionStore()));
  describeDatabases(title, (create) => suite(async () => storeAt(await create())));
}

/** A record that only a store will read. */
export const record = (id: string, updatedAt = Date.now() * 1000) => ({
  agent: 'agent',
  id,
  owner: 'local',
  cwd: '/w',
  updatedAt,
  fence: 1,
  data: '{}',
});

/** A write of one entry. */
export const entry = (value: string, position = 0) => ({
  clear: [],
  put: [{ log: 'log', position, value }],
});
