// Usage: MODULE ENTRY_POINT… Prints what the project's TypeScript finds wrong in the package's own
// declarations. `tsc` without `skipLibCheck` would also judge those of every other package.
const { writeFileSync } = require('node:fs');
const ts = require('typescript');

const [format, ...entryPoints] = process.argv.slice(2);
writeFileSync(
  'types.ts',
  entryPoints.map((name, n) => `export * as e${n} from '${name}';`).join(''),
);
const { options } = ts.convertCompilerOptionsFromJson(
  { module: format, target: 'es2022', types: ['node'], strict: true },
  process.cwd(),
);
const program = ts.createProgram(['types.ts'], options);
const ours = program
  .getSourceFiles()
  .filter(({ fileName }) => fileName === 'types.ts' || fileName.includes('/nestjs-acp/dist/'));
const errors = ours.flatMap((file) => program.getSemanticDiagnostics(file));
process.stdout.write(ts.formatDiagnostics(errors, ts.createCompilerHost(options)));
