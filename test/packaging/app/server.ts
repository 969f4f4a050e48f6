import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule } from './app.module.js';

void NestFactory.create(AppModule, new FastifyAdapter())
  .then((app) => app.listen(process.env.PORT!, '127.0.0.1'))
  .then(() => console.log('listening'));
