// Types only, so that naming them loads nothing of version 2.
import type { SessionUpdate } from '@agentclientprotocol/sdk/experimental/v2';

/**
 * An update as protocol version 2 has it. In an upsert a field that is left out stays as it was,
 * `null` clears it, and a value replaces it. Kinds and values of later drafts come through too.
 * @experimental
 */
export type V2SessionUpdate = SessionUpdate;

/** The updates whose kind this draft defines, which `sessionUpdate` does narrow. */
export type KnownUpdate = Known<V2SessionUpdate, 'sessionUpdate'>;

/** An open union without its fallback. */
export type Known<Union, Tag extends keyof Union> = Union extends unknown
  ? '_custom' extends Union[Tag]
    ? never
    : Union
  : never;
