import { setTimeout } from 'node:timers/promises';
import { withAgent } from '../driver.mjs';
import { interleaved, row, timed, whole } from '../measure.mjs';

const MB = 1e6;
/** What "flat" means here: the heap after a collection grows by no more than this. */
const FLAT = ['≤', 2];

async function promptSize(driver, runs) {
  const session = await driver.newSession();
  const measure = (bytes) => {
    const text = 'One line of a long file, "quoted".\n'.repeat(bytes / 35);
    return async () => ({ ms: await timed(() => driver.prompt(session, text)) });
  };
  const { small, large } = await interleaved(runs * 3, {
    small: measure(MB),
    large: measure(10 * MB),
  });
  const figures = `${whole(large.ms)} ms; ${whole(small.ms)} ms`;
  return row('a prompt of 10 MB, and of 1 MB', figures, large.ms / small.ms, '×', ['≤', 12]);
}

async function slowReader(driver) {
  const session = await driver.newSession();
  await driver.prompt(session, 'stream 10000');
  const before = await driver.heap();
  let peak = before;
  let running = true;
  const turn = driver.prompt(session, 'stream 1000000').finally(() => (running = false));
  while (running) {
    // Asked while the reader is paused, so the answer is of a heap that holds the backlog.
    driver.child.stdout.pause();
    await setTimeout(100);
    const heap = driver.heap();
    await setTimeout(100);
    driver.child.stdout.resume();
    peak = Math.max(peak, await heap);
    await setTimeout(200);
  }
  await turn;
  const figures = `${whole(before / MB)} MB before; ${whole(peak / MB)} at most`;
  return row(
    'heap, 1,000,000 updates to a slow reader',
    figures,
    (peak - before) / MB,
    ' MB more',
    FLAT,
  );
}

async function manyTurns(driver) {
  const sessions = await Promise.all(Array.from({ length: 20 }, () => driver.newSession()));
  const turns = (count) =>
    Promise.all(
      sessions.map(async (session) => {
        for (let i = 0; i < count / sessions.length; i++) await driver.prompt(session, 'hello');
      }),
    );
  await turns(5000);
  const before = await driver.heap();
  await turns(100_000);
  const after = await driver.heap();
  return row(
    'heap, 100,000 turns',
    `${whole(before / MB)} MB before; ${whole(after / MB)} after`,
    (after - before) / MB,
    ' MB more',
    FLAT,
  );
}

export default async function (runs) {
  const rows = [];
  for (const measure of [promptSize, slowReader, manyTurns]) {
    rows.push(await withAgent('dist/stdio.js', (driver) => measure(driver, runs)));
  }
  return rows;
}
