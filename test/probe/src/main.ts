import { serveStdio } from 'nestjs-acp';
import { ProbeModule } from './probe.module.js';

if (process.env.PORT) {
  const { serveHttp } = await import('./probe.http.js');
  await serveHttp(Number(process.env.PORT));
} else await serveStdio(ProbeModule);
