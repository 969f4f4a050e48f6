export default {
  testEnvironment: 'node',
  roots: ['<rootDir>/test', '<rootDir>/sample'],
  testRegex: '[.-]spec\\.ts$',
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
