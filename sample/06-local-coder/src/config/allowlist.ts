/** One entry of `LLM_WEB_ALLOWLIST`. */
export interface HostRule {
  readonly hostname: string;
  /** Whether it stands for the subdomains of `hostname` rather than for the host itself. */
  readonly subdomains: boolean;
  /** Without one, any port will do. */
  readonly port: number | undefined;
}

/** Reads `host`, `*.host` or `host:port`, also when pasted with a scheme and a final slash. */
export function parseHostRule(entry: string): HostRule | undefined {
  const [, star, host, port] =
    /^(?:https?:\/\/)?(\*\.)?([^/:*@?#[\]]+|\[[\da-f:]+\])(?::(\d{1,5}))?\/?$/i.exec(entry) ?? [];
  // `URL` spells the host as it will be spelled in a request: lower case, and in Punycode.
  const hostname = host && URL.parse(`http://${host}`)?.hostname;
  if (!hostname) return undefined;
  return { hostname, subdomains: Boolean(star), port: port ? Number(port) : undefined };
}

export function isAllowed(url: URL, rules: readonly HostRule[]): boolean {
  if (url.protocol !== 'http:' && url.protocol !== 'https:') return false;
  const urlPort = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
  return rules.some(
    ({ hostname, subdomains, port = urlPort }) =>
      port === urlPort &&
      (subdomains ? url.hostname.endsWith(`.${hostname}`) : url.hostname === hostname),
  );
}
