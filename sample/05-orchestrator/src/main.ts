import { serveStdio } from 'nestjs-acp';
import { AppModule } from './app.module.js';

await serveStdio(AppModule);
