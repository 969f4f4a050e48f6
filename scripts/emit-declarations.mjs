import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import ts from 'typescript';

/** Checks `lib/`, and writes these declaration files and those that they import, but no others. */
export function emitDeclarations(entryPoints) {
  const { config } = ts.readConfigFile('tsconfig.build.json', ts.sys.readFile);
  const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, process.cwd());
  const program = ts.createProgram(fileNames, options);
  const emitted = new Map();
  const { diagnostics } = program.emit(undefined, (file, text) => emitted.set(resolve(file), text));
  const errors = [
    ...program.getSyntacticDiagnostics(),
    ...program.getSemanticDiagnostics(),
    ...diagnostics,
  ];
  if (errors.length > 0) throw new Error(ts.formatDiagnostics(errors, ts.createCompilerHost({})));

  const needed = new Set(entryPoints.map((file) => resolve(file)));
  for (const file of needed) {
    const text = emitted.get(file);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
    for (const { fileName } of ts.preProcessFile(text).importedFiles) {
      if (!fileName.startsWith('.')) continue;
      needed.add(resolve(dirname(file), fileName.replace(/\.js$/, '.d.ts')));
    }
  }
}
