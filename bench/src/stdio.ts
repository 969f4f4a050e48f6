import { serveStdio } from 'nestjs-acp';
import { BenchModule } from './bench.module.js';

await serveStdio(BenchModule, { logger: false });
