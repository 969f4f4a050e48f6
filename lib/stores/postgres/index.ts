export { StoreFormatError } from '../store.format.js';
export type { PostgresPool } from './postgres.pool.js';
export { PostgresSessionStore, type PostgresSessionStoreOptions } from './postgres.store.js';
