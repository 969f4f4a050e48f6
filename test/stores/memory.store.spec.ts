import { MemorySessionStore } from 'nestjs-acp';
import { entry, record } from './stores.js';

const idsIn = async (store: MemorySessionStore) =>
  (await store.list({ agent: 'agent', owner: 'local', limit: 9 })).map(({ id }) => id).sort();

describe('MemorySessionStore', () => {
  it('forgets the session that was used longest ago, past maxSessions', async () => {
    const store = new MemorySessionStore({ maxSessions: 2 });
    for (const id of ['a', 'b']) await store.create(record(id));
    await store.acquire(record('a'));
    await store.create(record('c'));

    expect(await idsIn(store)).toEqual(['a', 'c']);
  });

  it('makes room past maxBytes, but not for a session that could never fit', async () => {
    const store = new MemorySessionStore({ maxBytes: 1000 });
    const text = JSON.stringify('x'.repeat(600));
    for (const id of ['a', 'b']) {
      await store.create(record(id));
      await store.write(record(id), entry(text));
    }

    await expect(store.write(record('b'), entry(text, 1))).rejects.toThrow('maxBytes');
    expect(await idsIn(store)).toEqual(['b']);
    expect(await store.read(record('b'), 'log', 0, 9)).toEqual([text]);
  });

  it('names a bound that makes no sense', () => {
    expect(() => new MemorySessionStore({ maxSessions: NaN })).toThrow('maxSessions');
    expect(() => new MemorySessionStore({ maxByte: 1 } as never)).toThrow('no option `maxByte`');
  });
});
