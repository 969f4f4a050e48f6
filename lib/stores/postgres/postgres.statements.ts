import { SESSION_COLUMNS } from '../stored.text.js';

/** The store's SQL. Each call is one statement: one round trip, and one transaction. */
export type Statements = Readonly<
  Record<
    'create' | 'get' | 'acquire' | 'write' | 'read' | 'list' | 'listIn' | 'delete' | 'prune',
    string
  >
>;

/** @param schema The quoted name of the tables' schema. */
export function statementsFor(schema: string): Statements {
  const sessions = `${schema}.acp_sessions`;
  const entries = `${schema}.acp_entries`;
  // The range keeps the scope from being a constant to the planner, so that only the scope's own
  // index gives the order. Otherwise it may walk all sessions by age, and filter them.
  const listBy = (scope: string): string => `
    SELECT ${SESSION_COLUMNS} FROM ${sessions}
    WHERE ${scope} >= $1 AND (${scope}, updated_at, key_hash) < ($1, $2, $3)
    ORDER BY ${scope} DESC, updated_at DESC, key_hash DESC LIMIT $4`;
  return {
    create: `
      INSERT INTO ${sessions} (key_hash, owner_hash, cwd_hash, ${SESSION_COLUMNS})
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (key_hash) DO NOTHING`,
    get: `SELECT ${SESSION_COLUMNS} FROM ${sessions} WHERE key_hash = $1`,
    acquire: `
      UPDATE ${sessions} SET fence = fence + 1 WHERE key_hash = $1 RETURNING ${SESSION_COLUMNS}`,
    // The parts of a statement run in no set order, so clearing spares the entries that are put.
    write: `
      WITH held AS (
        UPDATE ${sessions} SET updated_at = $3, cwd_hash = $4, cwd = $5, data = $6
        WHERE key_hash = $1 AND fence = $2 AND updated_at <= $3 RETURNING ref
      ), put AS (
        SELECT * FROM unnest($8::text[], $9::integer[], $10::text[]) AS put (log, position, value)
      ), cleared AS (
        DELETE FROM ${entries}
        WHERE cardinality($7::text[]) > 0 AND session = (SELECT ref FROM held) AND log = ANY($7)
          AND (log, position) NOT IN (SELECT log, position FROM put)
      ), written AS (
        INSERT INTO ${entries} (session, log, position, value)
        SELECT ref, log, position, value FROM held, put
        ON CONFLICT (session, log, position) DO UPDATE SET value = excluded.value
      )
      SELECT FROM held`,
    read: `
      SELECT value FROM ${entries}
      WHERE session = (SELECT ref FROM ${sessions} WHERE key_hash = $1)
        AND log = $2 AND position >= $3::bigint AND position < $3::bigint + $4::bigint
      ORDER BY position`,
    list: listBy('owner_hash'),
    listIn: listBy('cwd_hash'),
    delete: `DELETE FROM ${sessions} WHERE key_hash = $1`,
    // A locked session is being written, or being pruned by another server.
    prune: `
      DELETE FROM ${sessions} WHERE ref = ANY(ARRAY(
        SELECT ref FROM ${sessions} WHERE updated_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))`,
  };
}
