// These tests install from the npm registry and take minutes, so `npm test` leaves them out.
import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  roots: ['<rootDir>/test/packaging'],
  testPathIgnorePatterns: [],
  testTimeout: 600_000,
  globalSetup: '<rootDir>/test/packaging/pack.mjs',
};
