import { ConfigurableModuleBuilder, Inject, Module, type InjectionToken } from '@nestjs/common';
import { AcpClientRef, type AcpClientModuleOptions } from './acp-client.ref.js';

/** What `register` and `registerAsync` must know before the options are made. */
interface AcpClientModuleExtras {
  /** Tells this client from others, in `@InjectAcpClient(name)` and in the log. */
  name?: string;
  /** Makes the client injectable in every module. */
  isGlobal?: boolean;
}

const OPTIONS = Symbol('AcpClientModuleOptions');

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<AcpClientModuleOptions>({
  optionsInjectionToken: OPTIONS,
})
  .setFactoryMethodName('createAcpClientOptions')
  .setExtras<AcpClientModuleExtras>(
    { name: undefined, isGlobal: false },
    (definition, { name, isGlobal }) => {
      const provide = getAcpClientToken(name);
      const useFactory = (options: AcpClientModuleOptions): AcpClientRef =>
        new AcpClientRef(options, name);
      return {
        ...definition,
        global: isGlobal,
        providers: [...(definition.providers ?? []), { provide, useFactory, inject: [OPTIONS] }],
        exports: [provide],
      };
    },
  )
  .build();

/**
 * Provides another agent to call. Import it once for each, with `register` or `registerAsync`.
 *
 * @example
 * AcpClientModule.register({ name: 'coder', target: { command: 'gemini', args: ['--acp'] } });
 */
@Module({})
export class AcpClientModule extends ConfigurableModuleClass {}

/** The token of a registered client, for `app.get` and `overrideProvider`. */
export function getAcpClientToken(name?: string): InjectionToken<AcpClientRef> {
  return name ? `AcpClient:${name}` : AcpClientRef;
}

/** Injects the {@link AcpClientRef} that was registered under this name, or under none. */
export function InjectAcpClient(name?: string): PropertyDecorator & ParameterDecorator {
  return Inject(getAcpClientToken(name));
}
