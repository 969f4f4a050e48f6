// We send strictly, and read what is invalid but has only one meaning as it was meant. Every such
// tolerance is in this file. Whatever a repair leaves alone is judged by the schema.
import { isRecord } from '../rpc/message.js';
import { AcpPeerError } from '../rpc/peer.error.js';

type Fields = Record<string, unknown>;

/** Lua has one empty table, so Neovim clients send `{}` where they mean `[]`. */
export function repairList(value: unknown): unknown {
  return isRecord(value) && Object.keys(value).length === 0 ? [] : value;
}

/** Likewise, Neovim clients send `[]` where they mean `{}`. */
export function repairObject(value: unknown): unknown {
  return Array.isArray(value) && value.length === 0 ? {} : value;
}

/** Repairs the params of an incoming call. Missing and `null` params are empty (RPC-10). */
export function repairParams(method: string, given: unknown): unknown {
  const params = repairObject(given ?? {});
  if (!isRecord(params)) return params;
  switch (method) {
    case 'initialize':
      return repairInitialize(params);
    case 'session/new':
    case 'session/load':
    case 'session/resume':
    case 'session/fork':
      return repairMcpServers(params);
    default:
      return params;
  }
}

/** Repairs the result of an outgoing call. `null` is how many peers say "done". */
export function repairResult(method: string, result: unknown): unknown {
  if (method === 'session/request_permission' && isRecord(result)) {
    // The outcome without its wrapper.
    if (typeof result.outcome === 'string') return { outcome: result };
  }
  return result ?? {};
}

/**
 * JetBrains and some Neovim and Emacs clients pick a model with this method, which
 * `session/set_config_option` has replaced.
 */
export const LEGACY_SET_MODEL = 'session/set_model';

/** Whether a failed `fs/read_text_file` says that the file is missing, in any client's words. */
export function isMissingFile(error: unknown): boolean {
  if (!(error instanceof AcpPeerError)) return false;
  if (error.code === -32002) return true;
  const said = `${error.message} ${JSON.stringify(error.data ?? '')}`;
  return (
    error.code === -32603 &&
    /no such file or directory|\bENOENT\b|file not found/i.test(said) &&
    !/permission denied|\bEACCES\b/i.test(said)
  );
}

function repairInitialize(params: Fields): Fields {
  const repaired: Fields = { ...params, protocolVersion: repairVersion(params.protocolVersion) };
  // The ACP registry's checker announces terminal login as it was before the capability existed.
  const capabilities = params.clientCapabilities;
  if (isRecord(capabilities) && isRecord(capabilities._meta)) {
    if (capabilities._meta['terminal-auth'] === true) {
      const auth = isRecord(capabilities.auth) ? capabilities.auth : {};
      repaired.clientCapabilities = { ...capabilities, auth: { ...auth, terminal: true } };
    }
  }
  return repaired;
}

/** Clients that predate numbered versions send `"1.0"` or `"0.1.0"`; ports of MCP code, a date. */
function repairVersion(version: unknown): unknown {
  const predatesNumbers = /^([01](\.\d+){0,2}|\d{4}-\d\d-\d\d)$/;
  return typeof version === 'string' && predatesNumbers.test(version.trim()) ? 1 : version;
}

/** Clients pass MCP entries on as users wrote them in a settings file: maps, and no empty lists. */
function repairMcpServers(params: Fields): Fields {
  const servers = repairList(params.mcpServers ?? []);
  if (!Array.isArray(servers)) return params;
  const mcpServers = servers.map((server: unknown) => {
    if (!isRecord(server)) return server;
    return 'url' in server
      ? { ...server, headers: repairPairs(server.headers) }
      : { ...server, args: server.args ?? [], env: repairPairs(server.env) };
  });
  return { ...params, mcpServers };
}

function repairPairs(pairs: unknown): unknown {
  if (!isRecord(pairs)) return pairs ?? [];
  return Object.entries(pairs).map(([name, value]) => ({
    name,
    value: typeof value === 'number' || typeof value === 'boolean' ? String(value) : value,
  }));
}
