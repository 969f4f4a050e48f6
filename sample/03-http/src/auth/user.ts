/** The claims of a token. `sub` is unique only within a tenant. */
export interface User {
  readonly tenant: string;
  readonly sub: string;
  readonly exp: number;
}

export const idOf = ({ tenant, sub }: User): string => JSON.stringify([tenant, sub]);
