import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule } from './app.module.js';

const app = await NestFactory.create(AppModule, new FastifyAdapter());
await app.enableShutdownHooks().listen(process.env.PORT ?? 3001, '127.0.0.1');
console.log(`Serving ${await app.getUrl()}/acp`);
