import { withAgent } from '../driver.mjs';
import { interleaved, row, whole } from '../measure.mjs';

const measure = (file) => () => {
  const start = performance.now();
  return withAgent(file, (driver) => ({ ms: performance.now() - start, mb: driver.residentMb }));
};

export default async function (runs) {
  // One start is short and noisy, so it is sampled more often.
  const { ours, nest } = await interleaved(runs * 3, {
    ours: measure('dist/stdio.js'),
    nest: measure('peers/empty-nest.mjs'),
  });
  return [
    row(
      'spawn to the `initialize` answer',
      `${whole(ours.ms)} ms; empty Nest ${whole(nest.ms)}`,
      ours.ms / nest.ms,
      '× Nest',
      ['≤', 1.15],
    ),
    row(
      'resident memory when idle',
      `${whole(ours.mb)} MB; empty Nest ${whole(nest.mb)}`,
      ours.mb - nest.mb,
      ' MB more',
      ['≤', 15],
    ),
  ];
}
