import { HttpDriver, WebSocketDriver, withServer } from '../driver.mjs';
import { interleaved, rate, row, whole } from '../measure.mjs';

const CONNECTIONS = 2000;

async function updates(Driver, url) {
  const driver = await Driver.connect(url);
  const session = await driver.newSession();
  return rate(driver, 40_000, (n) => driver.prompt(session, `stream ${n}`)).finally(() =>
    driver.close(),
  );
}

const measure = (file) => () =>
  withServer(file, async (url) => ({
    WebSocket: await updates(WebSocketDriver, url),
    HTTP: await updates(HttpDriver, url),
  }));

async function heapPerConnection(url) {
  const drivers = [];
  const open = async () => {
    const driver = await WebSocketDriver.connect(url);
    drivers.push(driver);
    await driver.newSession();
  };
  await open();
  const before = await drivers[0].heap();
  for (let i = 0; i < CONNECTIONS; i += 50) await Promise.all(Array.from({ length: 50 }, open));
  const after = await drivers[0].heap();
  for (const driver of drivers) driver.close();
  return (after - before) / CONNECTIONS / 1000;
}

export default async function (runs) {
  const { ours, sdk } = await interleaved(runs, {
    ours: measure('dist/http.js'),
    sdk: measure('peers/sdk-http.mjs'),
  });
  const kb = await withServer('dist/http.js', heapPerConnection);
  return [
    ...['WebSocket', 'HTTP'].map((name) =>
      row(
        `${name}, updates`,
        `${whole(ours[name])}/s; SDK ${whole(sdk[name])}`,
        ours[name] / sdk[name],
        '× SDK',
        ['≥', 3],
      ),
    ),
    row(
      'heap of an idle WebSocket connection',
      `${whole(CONNECTIONS)} open, one session each`,
      kb,
      ' KB',
      ['≤', 40],
    ),
  ];
}
