import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AcpController } from 'nestjs-acp';
import { BenchModule } from './bench.module.js';

@AcpController('acp')
class BenchController {}

@Module({ imports: [BenchModule], controllers: [BenchController] })
class HttpModule {}

const app = await NestFactory.create(HttpModule, new FastifyAdapter(), { logger: false });
await app.listen(0, '127.0.0.1');
console.log(`${await app.getUrl()}/acp`);
