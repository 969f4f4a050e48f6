import { MemorySessionStore, type SessionStore } from 'nestjs-acp';
import { sessionStoreContract } from 'nestjs-acp/testing';
import { describeStores } from './stores.js';

describeStores('the store contract', (create) => {
  for (const rule of sessionStoreContract) it(rule.name, async () => rule.run(await create()));
});

describe('sessionStoreContract', () => {
  const faults: Record<string, (real: SessionStore) => Partial<SessionStore>> = {
    'ignores the fence': (real) => ({
      write: async (session, changes) =>
        real.write({ ...session, fence: (await real.get(session))?.fence ?? 0 }, changes),
    }),
    'never clears a log': (real) => ({
      write: (session, { put }) => real.write(session, { clear: [], put }),
    }),
    'ignores the cursor': (real) => ({
      list: (query) => real.list({ ...query, after: undefined }),
    }),
    'mangles lone surrogates': (real) => ({
      create: (session) => real.create({ ...session, cwd: session.cwd.toWellFormed() }),
      write: (session, changes) =>
        real.write({ ...session, cwd: session.cwd.toWellFormed() }, changes),
    }),
    'prunes nothing': () => ({ prune: async () => 0 }),
  };

  it.each(Object.keys(faults))('catches a store that %s', async (fault) => {
    const real = new MemorySessionStore();
    const store = Object.assign(Object.create(real), faults[fault](real));
    const failures: string[] = [];
    for (const rule of sessionStoreContract) {
      await rule.run(store).catch((error) => failures.push(error.name));
    }

    expect(new Set(failures)).toEqual(new Set(['AssertionError']));
  });
});
