// For esbuild, which emits no decorator metadata.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import {
  AcpAgent,
  AcpController,
  AcpModule,
  AcpRequest,
  Ctx,
  Prompt,
  serveStdio,
} from 'nestjs-acp';

@AcpAgent({ name: 'greeter', version: '1.0.0' })
class Greeter {
  @Prompt()
  prompt(@Ctx() { turn }: AcpRequest) {
    return `Hello, ${turn!.text}!`;
  }
}

@AcpController({ path: 'acp', playground: true })
class AgentController {}

@Module({ imports: [AcpModule.forRoot()], controllers: [AgentController], providers: [Greeter] })
class AppModule {}

if (process.env.PORT) {
  const app = await NestFactory.create(AppModule, new FastifyAdapter());
  await app.listen(process.env.PORT, '127.0.0.1');
  console.log('listening');
} else {
  await serveStdio(AppModule);
}
