import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { fromRoot, temporaryDirectory } from '../support/process.js';
import { asHere, createProject, greetOverStdio, nest, run } from './project.js';

/** A repository of the checkout as it is now, so that changes count before they are committed. */
async function snapshot() {
  const repository = temporaryDirectory();
  const files = await run(
    fromRoot(''),
    'git',
    'ls-files',
    '-z',
    '--cached',
    '--others',
    '--exclude-standard',
  );
  for (const file of files.split('\0').filter((file) => file && existsSync(fromRoot(file)))) {
    cpSync(fromRoot(file), join(repository, file));
  }
  const git = (...args: string[]) =>
    run(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=', ...args);
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '-m', 'Snapshot');
  return `git+${pathToFileURL(repository)}`;
}

describe('a project that installs the package from a git URL', () => {
  const project = createProject('module');

  it('gets it built, types and all, and runs a turn', async () => {
    await project.install(await snapshot(), ...nest(12), ...asHere('typescript', '@types/node'));
    await project.compile('main');

    expect(readdirSync(project.path('node_modules/nestjs-acp'))).not.toContain('lib');
    expect(await greetOverStdio(project.path('dist/main.js'))).toBe('Hello, Ada!');
  });
});
