const inCi = process.env.CI === 'true';

export default {
  testEnvironment: 'node',
  roots: ['<rootDir>/test', '<rootDir>/sample'],
  testRegex: '[.-]spec\\.ts$',
  testPathIgnorePatterns: ['/node_modules/', '<rootDir>/test/packaging/'],
  reporters: ['default', ...(inCi ? ['<rootDir>/test/support/no-skips.reporter.mjs'] : [])],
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
