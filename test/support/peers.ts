// Clients that share no code with this library.
import { Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import {
  client,
  ndJsonStream,
  type ClientApp,
  type ClientCapabilities,
  type SessionUpdate,
} from '@agentclientprotocol/sdk';
import { fromRoot, spawnNode, temporaryDirectory, type SpawnOptions } from './process.js';

interface SdkOptions extends SpawnOptions {
  clientCapabilities?: ClientCapabilities;
  /** Adds handlers, as in `(app) => app.onRequest('fs/read_text_file', …)`. */
  handlers?: (app: ClientApp) => ClientApp;
  onUpdate?: (update: SessionUpdate) => void;
}

/**
 * Spawns an agent, connects the official SDK's client and initializes. Call the agent with
 * `agent.request(method, params)` and `agent.notify(method, params)`.
 */
export async function spawnWithSdk(main: string, options: SdkOptions = {}) {
  const { handlers = (app) => app, clientCapabilities = {}, onUpdate } = options;
  const { child, exited } = spawnNode([main], options);
  const updates: SessionUpdate[] = [];
  const app = client({ name: 'sdk' }).onNotification('session/update', ({ params }) => {
    updates.push(params.update);
    onUpdate?.(params.update);
  });
  const { agent } = handlers(app).connect(
    ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as never),
  );
  const initialized = await agent.request('initialize', { protocolVersion: 1, clientCapabilities });
  /** Ends the agent's input, and resolves with how it exited. */
  const end = () => (child.stdin.end(), exited);
  return { agent, initialized, updates, end };
}

/**
 * Has acpx run one turn with an agent, in a home directory of its own.
 *
 * @param options.flags More of acpx's flags, such as `--approve-all` or `--format json`.
 */
export async function runAcpx(
  main: string,
  prompt: string,
  { flags = [], cwd = temporaryDirectory(), env }: SpawnOptions & { flags?: string[] } = {},
) {
  const home = temporaryDirectory();
  const command = `"${process.execPath}" "${main}"`;
  const { child, exited } = spawnNode(
    [fromRoot('node_modules/acpx/dist/cli.js'), '--agent', command, ...flags, 'exec', prompt],
    { cwd, env: { ...env, HOME: home, USERPROFILE: home } },
  );
  child.stdin.end();
  return { stdout: await text(child.stdout), ...(await exited) };
}
