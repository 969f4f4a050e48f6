// A user's project, outside the checkout, and the things that every kind of project must do.
import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterTest } from '../support/app.js';
import { spawnWithSdk } from '../support/peers.js';
import { fromRoot } from '../support/process.js';
import { freePort, startServer } from '../support/programs.js';
import { call, connectSdk, REMOTE_TRANSPORTS } from '../support/remote.js';

export const TARBALL = process.env.TARBALL!;
export const MANIFEST = JSON.parse(readFileSync(fromRoot('package.json'), 'utf8'));
export const ENTRY_POINTS = Object.keys(MANIFEST.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `nestjs-acp${path.slice(1)}`);

/** Nest's packages in one major version, with the peers that they need. */
export const nest = (major: number, ...more: string[]) => [
  ...['common', 'core', ...more].map((name) => `@nestjs/${name}@${major}`),
  'reflect-metadata',
  'rxjs',
];

/** Packages in the versions that the checkout develops with. */
export const asHere = (...names: string[]) =>
  names.map((name) => `${name}@${MANIFEST.devDependencies[name]}`);

/** Runs a program, and resolves with all that it printed, or rejects with it. */
export function run(cwd: string, command: string, ...args: string[]) {
  // `npm run` describes the checkout in these variables, and puts its programs on the PATH.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name),
  );
  const PATH = process.env.PATH!.replace(/[^:]*node_modules\/\.bin:/g, '');
  const env = { ...Object.fromEntries(inherited), PATH, NO_COLOR: '1' };
  return new Promise<string>((resolve, reject) => {
    execFile(command, args, { cwd, env, maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`));
      else resolve(stdout + stderr);
    }).stdin!.end();
  });
}

/** A project with `app/` as its `src/`. It is removed after the file's tests. */
export function createProject(type: 'module' | 'commonjs') {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'nestjs-acp-project-')));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  const path = (file: string) => join(root, file);
  const write = (file: string, content: string | object) =>
    writeFileSync(path(file), typeof content === 'string' ? content : JSON.stringify(content));
  const bin = (name: string, ...args: string[]) =>
    run(root, path(`node_modules/.bin/${name}`), ...args);

  cpSync(fromRoot('test/packaging/app'), path('src'), { recursive: true });
  write('package.json', { name: 'app', private: true, type });
  write('tsconfig.json', {
    compilerOptions: {
      module: 'nodenext',
      target: 'es2022',
      types: ['node'],
      strict: true,
      isolatedModules: true,
      experimentalDecorators: true,
      emitDecoratorMetadata: true,
      skipLibCheck: true,
      rootDir: 'src',
      outDir: 'dist',
    },
    files: ['src/main.ts'],
  });

  return {
    root,
    path,
    write,
    bin,
    node: (...args: string[]) => run(root, process.execPath, ...args),
    install: (...packages: string[]) =>
      run(root, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', ...packages),

    /** Compiles these files of `src/` to `dist/`. */
    compile(...names: string[]) {
      const files = names.map((name) => `src/${name}.ts`);
      write('tsconfig.build.json', { extends: './tsconfig.json', files });
      return bin('tsc', '-p', 'tsconfig.build.json');
    },

    /** What TypeScript, without `skipLibCheck`, finds wrong with these entry points' own files. */
    typeErrors: (entryPoints: string[], module = 'nodenext') =>
      run(root, process.execPath, 'src/check-types.cjs', module, ...entryPoints),
  };
}

/** Has the official SDK run a turn with `main`, over stdio. Resolves with the agent's answer. */
export async function greetOverStdio(main: string) {
  const { agent, updates, end } = await spawnWithSdk(main);
  const { sessionId } = await agent.request('session/new', { cwd: '/w', mcpServers: [] });
  const prompt = [{ type: 'text' as const, text: 'Ada' }];
  expect(await agent.request('session/prompt', { sessionId, prompt })).toMatchObject({
    stopReason: 'end_turn',
  });
  expect(await end()).toMatchObject({ code: 0 });
  return textOf(updates);
}

/** The same over HTTP and then WebSocket, with a `main` that serves them and the playground on `PORT`. */
export async function greetOverNetwork(main: string) {
  const port = await freePort();
  const env = { ...process.env, PORT: String(port) };
  const server = await startServer(process.execPath, [main], /listening/, { env });
  afterTest(() => server.stop('SIGKILL'));
  const page = await call(`http://127.0.0.1:${port}/acp/playground`, 'GET');
  expect(page.body).toContain('<script');
  const answers = [];
  for (const kind of REMOTE_TRANSPORTS) {
    const { say } = await connectSdk(kind, `http://127.0.0.1:${port}/acp`);
    answers.push(await say('Ada'));
  }
  return answers;
}

function textOf(updates: object[]) {
  return (updates as { content?: { text?: string } }[])
    .map(({ content }) => content?.text)
    .join('');
}

/**
 * A script that loads every entry point with `load`, which is `require` or `await import`. It prints
 * the classes that several of them export, each with how many copies it has.
 */
export const countCopies = (load: string) => `
  const entries = [${ENTRY_POINTS.map((name) => `${load}('${name}')`)}];
  const found = {};
  for (const [name, value] of entries.flatMap(Object.entries)) {
    if (typeof value === 'function') (found[name] ??= []).push(value);
  }
  const [{ SessionStore }] = entries;
  for (const [Store] of [found.SqliteSessionStore, found.PostgresSessionStore]) {
    (found.SessionStore).push(Store.prototype instanceof SessionStore ? SessionStore : Store);
  }
  const shared = Object.entries(found).filter(([, all]) => all.length > 1);
  console.log(JSON.stringify(shared.map(([name, all]) => [name, new Set(all).size])));`;

export function expectOneCopyOfEach(printed: string) {
  const copies: [string, number][] = JSON.parse(printed.split('\n')[0]);
  expect(copies.map(([name]) => name)).toEqual(
    expect.arrayContaining(['AcpError', 'SessionStore', 'StoreFormatError']),
  );
  expect(copies.filter(([, count]) => count !== 1)).toEqual([]);
}
