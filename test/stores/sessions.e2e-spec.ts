import { once } from 'node:events';
import { AcpServer } from 'nestjs-acp';
import { InMemoryTransportPair, MockAcpClient } from 'nestjs-acp/testing';
import { ofKind } from '../support/turn.js';
import { messagesOf, NOT_FOUND, notesAgent, serve } from './notes.agent.js';
import { describeStores } from './stores.js';

const idsOf = ({ sessions }: { sessions: { sessionId: string }[] }) =>
  sessions.map(({ sessionId }) => sessionId);

describeStores('stored sessions', (create) => {
  const open = async (scripts?: Parameters<typeof notesAgent>[0]) => {
    const store = await create();
    const connect = await serve(notesAgent(scripts), { store, unstable: true });
    const client = await connect();
    return { store, connect, client, session: await client.newSession() };
  };

  it('replays the whole conversation before the answer, and none after it [V1-10]', async () => {
    const { connect, session } = await open();
    await session.prompt('one');
    await session.prompt(['two', { type: 'image', mimeType: 'image/png', data: 'AAAA' }]);

    const loaded = await (await connect()).loadSession(session.id);
    await loaded.prompt('three');

    const past = ['one', 're: one', 'two[image]', 're: two'];
    expect(messagesOf(loaded.replayed)).toEqual(past);
    expect(messagesOf(loaded.updates)).toEqual([...past, 're: three']);
  });

  it('resumes state, memory, settings and title, with no history [V1-11]', async () => {
    const { connect, client, session } = await open({
      async note({ session }) {
        session.setTitle('Notes');
        await session.memory.append({ role: 'user' }, 2);
      },
    });
    await session.prompt('note');
    await session.setMode('code');
    await session.setConfig('model', 'smart');
    await client.close();

    const resumed = await (await connect()).resumeSession(session.id);

    expect((await resumed.prompt('state')).text).toBe('{"turns":2}');
    expect((await resumed.prompt('memory')).text).toBe('[{"role":"user"},2]');
    expect(resumed).toMatchObject({ title: 'Notes', mode: 'code', config: { model: 'smart' } });
    expect(messagesOf(resumed.updates)).toEqual(['{"turns":2}[{"role":"user"},2]']);
  });

  it('keeps a replaced memory, and what is appended after it', async () => {
    const { connect, session } = await open({
      fill: ({ session }) => session.memory.append(...Array.from({ length: 300 }, (_, n) => n)),
      async trim({ session: { memory } }) {
        const reading = memory.read();
        await memory.replace([(await reading).length]);
        await memory.append('more');
      },
    });
    await session.prompt('fill');
    await (await (await connect()).resumeSession(session.id)).prompt('trim');

    const resumed = await (await connect()).resumeSession(session.id);
    expect((await resumed.prompt('memory')).text).toBe('[300,"more"]');
  });

  it('answers -32002 for a session that is missing, or stored but not open [V1-9]', async () => {
    const { connect, session } = await open();
    const other = await connect();
    const missing = { ...NOT_FOUND, data: { sessionId: 'missing' } };

    await expect(other.loadSession('missing')).rejects.toMatchObject(missing);
    await expect(other.resumeSession('missing')).rejects.toMatchObject(missing);
    await expect(
      other.rawRequest('session/prompt', { sessionId: session.id, prompt: [] }),
    ).rejects.toMatchObject(NOT_FOUND);
  });

  it('takes the directories of a load, not the stored ones [V1-7] [V1-12]', async () => {
    const { client } = await open({
      where: ({ session }) => [session.cwd, ...session.additionalDirectories].join(),
    });
    const { id } = await client.newSession({ cwd: '/a', additionalDirectories: ['/b'] });
    expect((await client.listSessions({ cwd: '/a' })).sessions).toMatchObject([
      { sessionId: id, additionalDirectories: ['/b'] },
    ]);

    const loaded = await client.loadSession(id, { cwd: '/c' });

    expect((await loaded.prompt('where')).text).toBe('/c');
    expect(idsOf(await client.listSessions({ cwd: '/c' }))).toEqual([id]);
  });

  it('keeps what a turn had said when its session was closed [V1-13]', async () => {
    const { client, session } = await open({
      async *wait({ signal }) {
        const aborted = once(signal, 'abort');
        yield 'so far';
        await aborted;
      },
    });
    const turn = session.prompt('wait');
    await session.nextUpdate('agent_message_chunk');
    await session.close();

    expect((await turn).stopReason).toBe('cancelled');
    expect(messagesOf((await client.loadSession(session.id)).replayed)).toEqual(['wait', 'so far']);
  });

  it('deletes a session that is open elsewhere, and one that is unknown [V1-14]', async () => {
    const { connect, session } = await open();
    const other = await connect();

    for (const sessionId of [session.id, 'missing']) {
      expect(await other.rawRequest('session/delete', { sessionId })).toEqual({});
    }

    expect(await other.listSessions()).toEqual({ sessions: [] });
    await expect(session.prompt('hi')).rejects.toMatchObject(NOT_FOUND);
    await expect(other.loadSession(session.id)).rejects.toMatchObject(NOT_FOUND);
  });

  it('lists by pages, the last changed first, with no cursor on the last [V1-15]', async () => {
    const { client, session } = await open();
    const ids: string[] = [];
    while (ids.length < 99) ids.unshift((await client.newSession()).id);
    await session.prompt('latest');

    const first = await client.listSessions();
    await client.deleteSession(ids[48]); // The one that the cursor names.
    const last = await client.listSessions({ cursor: first.nextCursor });

    expect([...idsOf(first), ...idsOf(last)]).toEqual([session.id, ...ids]);
    expect(last.nextCursor).toBeUndefined();
    expect(await client.listSessions({ cwd: '/elsewhere' })).toEqual({ sessions: [] });
  });

  it('answers -32602 to a cursor that it did not make [V1-15]', async () => {
    const { client } = await open();
    const encoded = ['{}', '[1]', '[1e99,"a"]', '["1","a"]', 'null'].map((json) => btoa(json));

    for (const cursor of ['', "' OR 1=1 --", '\0', ...encoded]) {
      await expect(client.listSessions({ cursor })).rejects.toMatchObject({ code: -32602 });
    }
  });

  it('forks under a new id, and leaves the source as it was [V1-52]', async () => {
    const { client, session } = await open({ note: ({ session }) => session.memory.append('n') });
    await session.prompt('note');
    await session.setMode('code');

    const fork = await client.forkSession(session.id);
    await fork.prompt('note');

    expect(fork.mode).toBe('code');
    expect((await fork.prompt('memory')).text).toBe('["n","n"]');
    expect((await session.prompt('memory')).text).toBe('["n"]');
    const replayOf = async (id: string) => messagesOf((await client.loadSession(id)).replayed);
    expect(await replayOf(fork.id)).toEqual(['note', 'note', 'memory', '["n","n"]']);
    expect(await replayOf(session.id)).toEqual(['note', 'memory', '["n"]']);
    await expect(
      client.rawRequest('session/fork', { sessionId: session.id, cwd: '/w', cursorId: 'x' }),
    ).rejects.toMatchObject({ code: -32602 });
  });

  it("hides a session from every other principal, and leaves it its holder's", async () => {
    const { connect, client: anonymous, session: own } = await open();
    const ada = await connect({ principal: { id: 'ada' } });
    const session = await ada.newSession();

    for (const other of [await connect({ principal: { id: 'Ada' } }), anonymous]) {
      await expect(other.loadSession(session.id)).rejects.toMatchObject(NOT_FOUND);
      await expect(other.resumeSession(session.id)).rejects.toMatchObject(NOT_FOUND);
      await expect(other.forkSession(session.id)).rejects.toMatchObject(NOT_FOUND);
      await other.deleteSession(session.id);
      expect(idsOf(await other.listSessions())).not.toContain(session.id);
    }

    await expect(ada.loadSession(own.id)).rejects.toMatchObject(NOT_FOUND);
    expect((await session.prompt('hi')).text).toBe('re: hi');
    expect(idsOf(await ada.listSessions())).toEqual([session.id]);
  });

  it("lists a remote stranger's session to nobody else, and loads it by its id", async () => {
    const { connect, session: local } = await open();
    const [maker, other] = await Promise.all(
      [new InMemoryTransportPair(), new InMemoryTransportPair()].map((pair) => {
        connect.app.get(AcpServer).serve(pair.agent, { remote: true });
        return MockAcpClient.connect({ transport: pair.client });
      }),
    );
    const { id } = await maker.newSession();

    expect(idsOf(await maker.listSessions())).toEqual([id]);
    expect(idsOf(await other.listSessions())).toEqual([]);
    await expect(other.loadSession(local.id)).rejects.toMatchObject(NOT_FOUND);
    const ada = await connect({ principal: { id: 'ada' } });
    await expect(ada.loadSession(id)).rejects.toMatchObject(NOT_FOUND);
    expect((await other.loadSession(id)).id).toBe(id);
  });

  it("hides one agent's sessions from another on the same store", async () => {
    const { store, session } = await open();
    const other = await (await serve(notesAgent({}, 'other'), { store }))();

    expect(await other.listSessions()).toEqual({ sessions: [] });
    await expect(other.loadSession(session.id)).rejects.toMatchObject(NOT_FOUND);
  });

  it("cancels the earlier holder's turn on a takeover, and replays what it said", async () => {
    const { connect, session } = await open({
      async *hang() {
        yield 'so far';
        await new Promise(() => undefined);
      },
    });
    const turn = session.prompt('hang');
    await session.nextUpdate('agent_message_chunk');

    const loaded = await (await connect()).loadSession(session.id);

    expect((await turn).stopReason).toBe('cancelled');
    expect(messagesOf(loaded.replayed)).toEqual(['hang', 'so far']);
    await expect(session.prompt('hi')).rejects.toMatchObject(NOT_FOUND);
    expect((await loaded.prompt('state')).text).toBe('{"turns":2}');
  });

  it('gives odd text back as the client saw it', async () => {
    const odd = 'a\0b \ud800 \udc00 😀 \u2028 \\u0000 \r\n {"x",NULL} \'); DROP TABLE sessions; --';
    const { connect, client } = await open({
      async *odd({ session }) {
        session.setTitle(odd);
        yield* odd.split('');
      },
    });
    const cwd = `/it's "a" \\ %path`;
    const session = await client.newSession({ cwd });
    const { text } = await session.prompt('odd');
    const echo = await session.prompt(odd);

    const other = await connect();
    const { replayed } = await other.loadSession(session.id, { cwd });

    expect(text).toBe(odd.toWellFormed());
    expect(messagesOf(replayed)).toEqual(['odd', text, text, echo.text]);
    expect((await other.listSessions({ cwd })).sessions).toMatchObject([{ cwd, title: text }]);
  });

  it('replays a long session whole, with no pair of surrogates cut', async () => {
    const long = `x${'😀'.repeat(100_000)}`;
    const { client, session } = await open({
      async *long(turn) {
        yield long;
        for (let n = 0; n < 300; n++) await turn.tool({ title: `${n}` }, () => undefined);
      },
    });
    await session.prompt('long');

    const { replayed } = await client.loadSession(session.id);

    expect(messagesOf(replayed)[1] === long).toBe(true);
    expect(ofKind(replayed, 'agent_message_chunk')).toHaveLength(7);
    expect(ofKind(replayed, 'tool_call').map(({ title, status }) => `${title} ${status}`)).toEqual(
      Array.from({ length: 300 }, (_, n) => `${n} completed`),
    );
  });
});
