import { Readable, Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { client, ndJsonStream } from '@agentclientprotocol/sdk';
import { AcpClient } from 'nestjs-acp/client';
import { withProcess } from '../driver.mjs';
import { interleaved, rate, row, whole } from '../measure.mjs';

// Both clients read from the bare loop, which is faster than either.
const AGENT = 'peers/bare.mjs';
const UPDATES = 50_000;

async function ourClient() {
  const args = [fileURLToPath(new URL(`../${AGENT}`, import.meta.url))];
  const agent = await AcpClient.connect({ command: process.execPath, args });
  const session = await agent.newSession({ cwd: '/bench' });
  const seen = { chunks: 0 };
  const updates = await rate(seen, UPDATES, async (n) => {
    for await (const update of session.prompt(`stream ${n}`)) if (update.content) seen.chunks++;
  });
  await agent.close();
  return { updates };
}

function sdkClient({ stdin, stdout }) {
  const seen = { chunks: 0 };
  return client({ name: 'bench' })
    .onNotification('session/update', ({ params }) => void (params.update.content && seen.chunks++))
    .connectWith(ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout)), async (agent) => {
      await agent.request('initialize', { protocolVersion: 1 });
      const { sessionId } = await agent.request('session/new', { cwd: '/bench', mcpServers: [] });
      const prompt = (n) =>
        agent.request('session/prompt', {
          sessionId,
          prompt: [{ type: 'text', text: `stream ${n}` }],
        });
      return { updates: await rate(seen, UPDATES, prompt) };
    });
}

export default async function (runs) {
  const { ours, sdk } = await interleaved(runs, {
    ours: ourClient,
    sdk: () => withProcess(AGENT, sdkClient),
  });
  const figures = `${whole(ours.updates)}/s; SDK ${whole(sdk.updates)}`;
  return [
    row('`AcpClient`, updates taken in', figures, ours.updates / sdk.updates, '× SDK', ['≥', 3]),
  ];
}
