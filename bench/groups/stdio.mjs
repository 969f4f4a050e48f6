import { withAgent } from '../driver.mjs';
import { interleaved, rate, row, whole } from '../measure.mjs';

const SESSIONS = 64;

const measure = (file) => () =>
  withAgent(file, async (driver) => {
    const sessions = await Promise.all(Array.from({ length: SESSIONS }, () => driver.newSession()));
    const turns = async (session, count) => {
      for (let i = 0; i < count; i++) await driver.prompt(session, 'hello');
    };
    return {
      updates: await rate(driver, 50_000, (n) => driver.prompt(sessions[0], `stream ${n}`)),
      serial: await rate(driver, 5000, (n) => turns(sessions[0], n)),
      parallel: await rate(driver, SESSIONS * 150, (n) =>
        Promise.all(sessions.map((id) => turns(id, n / SESSIONS))),
      ),
    };
  });

export default async function (runs) {
  const { ours, sdk, bare } = await interleaved(runs, {
    ours: measure('dist/stdio.js'),
    sdk: measure('peers/sdk-stdio.mjs'),
    bare: measure('peers/bare.mjs'),
  });
  const compare = (work, key, goal) => {
    const figures = `${whole(ours[key])}/s; SDK ${whole(sdk[key])}; bare ${whole(bare[key])}`;
    return row(work, figures, ours[key] / sdk[key], '× SDK', ['≥', goal]);
  };
  return [
    compare('stdio, updates', 'updates', 5),
    compare('stdio, turns one after another', 'serial', 2),
    compare(`stdio, turns in ${SESSIONS} sessions at once`, 'parallel', 3),
  ];
}
