/** One choice of a select option. A bare string is both its value and its name. */
export type ConfigChoice =
  string | { readonly value: string; readonly name: string; readonly description?: string | null };

/** Choices under one heading. */
export interface ConfigChoiceGroup {
  readonly group: string;
  readonly name: string;
  readonly options: readonly ConfigChoice[];
}

interface ConfigOptionBase {
  readonly id: string;
  /** The label that the user sees. */
  readonly name: string;
  readonly description?: string | null;
  /** Tells the client where to show it. A select of category `mode` is the session's mode. */
  readonly category?: 'mode' | 'model' | 'model_config' | 'thought_level' | `_${string}`;
  readonly _meta?: Record<string, unknown> | null;
}

/** A picker. */
export interface SelectConfigOption extends ConfigOptionBase {
  readonly type?: 'select';
  readonly options: readonly ConfigChoice[] | readonly ConfigChoiceGroup[];
  /** @defaultValue the first choice */
  readonly default?: string;
}

/** A switch. Clients that cannot show one are not told of it, and it keeps its value. */
export interface BooleanConfigOption extends ConfigOptionBase {
  readonly type: 'boolean';
  /** @defaultValue false */
  readonly default?: boolean;
}

/** A setting that the user can change for each session. */
export type ConfigOption = SelectConfigOption | BooleanConfigOption;

/** A slash command as the client lists it. */
export interface CommandInfo {
  /** Without the slash. */
  readonly name: string;
  readonly description: string;
  /** Shown in place of the arguments until the user types some. */
  readonly hint?: string;
}
