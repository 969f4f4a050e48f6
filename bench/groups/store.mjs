import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SqliteSessionStore } from 'nestjs-acp/sqlite';
import { withAgent } from '../driver.mjs';
import { interleaved, median, rate, row, timed, whole } from '../measure.mjs';

const withStore = (file, use) => withAgent('dist/stdio.js', use, { SESSIONS_FILE: file });
const ms = (value) => `${value.toFixed(2)} ms`;

async function streaming(runs, file) {
  const measure = (path) => () =>
    withStore(path, async (driver) => {
      const session = await driver.newSession();
      return { updates: await rate(driver, 100_000, (n) => driver.prompt(session, `stream ${n}`)) };
    });
  const { sqlite, none } = await interleaved(runs, { sqlite: measure(file), none: measure('') });
  const figures = `${whole(sqlite.updates)}/s; no store ${whole(none.updates)}`;
  return row('stdio, updates with SQLite', figures, sqlite.updates / none.updates, '×', ['≥', 0.7]);
}

/** Times the turns around the 10th and the 1,000th alternately, in one warmed-up process. */
async function longSession(driver) {
  const turn = (session) => timed(() => driver.prompt(session, 'stream 50'));
  const aged = async (turns) => {
    const session = await driver.newSession();
    for (let i = 0; i < turns; i++) await turn(session);
    return session;
  };
  const old = await aged(999);
  const [early, late] = [[], []];
  for (let i = 0; i < 41; i++) {
    early.push(await turn(await aged(9)));
    late.push(await turn(old));
  }
  const figures = `${ms(median(late))}; ${ms(median(early))}`;
  return row('SQLite, turn 1,000 and turn 10', figures, median(late) / median(early), '×', [
    '≤',
    1.5,
  ]);
}

/** Fills a file with copies of a session that the agent has made. */
async function fill(file, count) {
  const id = await withStore(file, (driver) => driver.newSession());
  const store = new SqliteSessionStore(file);
  const model = await store.get({ agent: 'bench', id });
  for (let i = 1; i < count; i++) {
    await store.create({
      ...model,
      id: `${id}-${i}`,
      cwd: `/project/${i % 10}`,
      updatedAt: model.updatedAt - i,
    });
  }
  await store.onApplicationShutdown();
  return file;
}

async function listing(runs, directory) {
  const [few, many] = [
    await fill(join(directory, 'few.db'), 1000),
    await fill(join(directory, 'many.db'), 100_000),
  ];
  const measure = (file) => () =>
    withStore(file, async (driver) => {
      const times = [];
      for (let i = 0; i < 200; i++) {
        const cwd = i % 2 ? '/project/3' : undefined;
        const { nextCursor: cursor } = await driver.call('session/list', { cwd });
        times.push(await timed(() => driver.call('session/list', { cwd, cursor })));
      }
      return { page: median(times) };
    });
  const { small, large } = await interleaved(runs, { small: measure(few), large: measure(many) });
  const figures = `${ms(large.page)}; ${ms(small.page)}`;
  return row(
    'SQLite, a list page of 100,000 sessions and of 1,000',
    figures,
    large.page / small.page,
    '×',
    ['≤', 2],
  );
}

export default async function (runs) {
  const directory = await mkdtemp(join(tmpdir(), 'acp-bench-'));
  try {
    return [
      await streaming(runs, join(directory, 'stream.db')),
      await withStore(join(directory, 'long.db'), longSession),
      await listing(runs, directory),
    ];
  } finally {
    await rm(directory, { recursive: true });
  }
}
