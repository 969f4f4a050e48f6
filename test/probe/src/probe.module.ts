import { Module, ValidationPipe } from '@nestjs/common';
import { APP_INTERCEPTOR, APP_PIPE } from '@nestjs/core';
import { AcpModule, type AcpModuleOptions } from 'nestjs-acp';
import { ProbeAgent } from './probe.agent.js';
import { ProbeExtensions } from './probe.extensions.js';
import { CallCounter, ClientNameResolver, NoisyService } from './probe.providers.js';

function readOptions(): AcpModuleOptions {
  return JSON.parse(process.env.PROBE_OPTIONS || '{}') as AcpModuleOptions;
}

@Module({
  imports: [AcpModule.forRootAsync({ useFactory: readOptions })],
  providers: [
    ProbeAgent,
    ProbeExtensions,
    CallCounter,
    ClientNameResolver,
    NoisyService,
    { provide: APP_INTERCEPTOR, useExisting: CallCounter },
    { provide: APP_PIPE, useValue: new ValidationPipe() },
  ],
})
export class ProbeModule {}
