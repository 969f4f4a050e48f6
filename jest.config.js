import { availableParallelism } from 'node:os';

const inCi = process.env.CI === 'true';

export default {
  testEnvironment: 'node',
  roots: ['<rootDir>/test', '<rootDir>/sample'],
  testRegex: '[.-]spec\\.ts$',
  testPathIgnorePatterns: ['/node_modules/', '<rootDir>/test/packaging/'],
  reporters: ['default', ...(inCi ? ['<rootDir>/test/support/no-skips.reporter.mjs'] : [])],
  // Many suites wait on child processes, so even two cores have room for two workers.
  maxWorkers: Math.max(2, Math.floor(availableParallelism() / 2)),
  // Jest never frees the ES modules of a finished suite, so a long-lived worker runs out of heap.
  workerIdleMemoryLimit: '800MB',
  testTimeout: 30_000,
  extensionsToTreatAsEsm: ['.ts'],
  transform: {
    '\\.ts$': ['ts-jest', { useESM: true, tsconfig: { module: 'es2022', esModuleInterop: true } }],
  },
  moduleNameMapper: {
    '^nestjs-acp$': '<rootDir>/lib/index.ts',
    '^nestjs-acp/(sqlite|postgres)$': '<rootDir>/lib/stores/$1/index.ts',
    '^nestjs-acp/(\\w+)$': '<rootDir>/lib/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
};
