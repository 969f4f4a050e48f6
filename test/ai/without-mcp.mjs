// With `node --import`, has the MCP SDK looked for under a name that is not installed.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

export const resolve = (specifier, context, next) =>
  next(specifier.replace('@modelcontextprotocol/sdk', '@modelcontextprotocol/absent'), context);

if (isMainThread) register(import.meta.url);
