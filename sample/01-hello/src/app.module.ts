import { Module, ValidationPipe } from '@nestjs/common';
import { APP_PIPE } from '@nestjs/core';
import { AcpModule } from 'nestjs-acp';
import { GreeterAgent } from './greeter.agent.js';
import { NamesService } from './names.service.js';

@Module({
  imports: [AcpModule.forRoot()],
  providers: [GreeterAgent, NamesService, { provide: APP_PIPE, useValue: new ValidationPipe() }],
})
export class AppModule {}
