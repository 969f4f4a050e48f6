import { serveStdio } from 'nestjs-acp';
import { ProbeModule } from './probe.module.js';

await serveStdio(ProbeModule);
