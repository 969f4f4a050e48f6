// Writes the public API of each built entry point to `api/`. With `--check`, fails if that is stale.
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.entries(exports)
  .filter(([, entry]) => entry.import)
  .map(([path, entry]) => ({ name: path.slice(2) || 'index', types: resolve(entry.import.types) }));
const temporary = mkdtempSync(join(tmpdir(), 'nestjs-acp-api-'));
process.on('exit', () => rmSync(temporary, { recursive: true }));

const configOf = ({ name, types }) =>
  ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: process.cwd(),
      mainEntryPointFilePath: types,
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: { extends: './tsconfig.build.json', include: [], files: [types] },
      },
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: resolve('api'),
        reportTempFolder: temporary,
        // A type that only a signature mentions is as much a promise as an exported one.
        includeForgottenExports: true,
      },
      messages: { compilerMessageReporting: { default: { logLevel: 'error' } } },
    },
  });

mkdirSync('api', { recursive: true });
const compilerState = CompilerState.create(configOf(entries[0]), {
  additionalEntryPoints: entries.map(({ types }) => types),
});
for (const entry of entries) {
  const { succeeded, apiReportChanged } = Extractor.invoke(configOf(entry), {
    compilerState,
    localBuild: !process.argv.includes('--check'),
    messageCallback: (message) => (message.handled = message.category === 'console'),
  });
  if (succeeded) continue;
  process.exitCode = 1;
  if (apiReportChanged) console.error(`api/${entry.name}.api.md is stale. Run: npm run api`);
}

const reports = entries.map(({ name }) => readFileSync(join(temporary, `${name}.api.md`), 'utf8'));
const classes = (pattern) => [...reports.join('').matchAll(pattern)].map(([, name]) => name);
const known = classes(/^export (?:abstract )?class (\w+)/gm);
for (const name of new Set(classes(/^(?:abstract )?class (\w+)/gm))) {
  if (known.includes(name)) continue;
  process.exitCode = 1;
  console.error(
    `The class ${name} leaks into the API. Mark the member that leads to it @internal.`,
  );
}
