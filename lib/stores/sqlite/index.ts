export { StoreFormatError } from '../store.format.js';
export { SqliteSessionStore, type SqliteSessionStoreOptions } from './sqlite.store.js';
