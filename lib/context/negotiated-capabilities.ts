/** What the client can do, as plain booleans that mean the same in every protocol version. */
export abstract class NegotiatedCapabilities {
  abstract readonly readTextFile: boolean;
  abstract readonly writeTextFile: boolean;
  /** It runs commands for the agent. */
  abstract readonly terminal: boolean;
  /** It can run the agent's command interactively to log in. */
  abstract readonly terminalAuth: boolean;
  abstract readonly formElicitation: boolean;
  abstract readonly urlElicitation: boolean;
  /** It takes `plan_update` and `plan_removed`, besides the plain `plan`. */
  abstract readonly planUpdates: boolean;
  abstract readonly notices: boolean;
  abstract readonly compaction: boolean;
  abstract readonly booleanOptions: boolean;
  abstract readonly subagents: boolean;
  /** The `_meta` of the client's capabilities, where it advertises extensions. */
  abstract readonly meta: Readonly<Record<string, unknown>>;
}
