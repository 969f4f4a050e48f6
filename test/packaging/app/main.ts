import { serveStdio } from 'nestjs-acp';
import { AppModule } from './app.module.js';

void serveStdio(AppModule);
