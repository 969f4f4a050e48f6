import { Injectable, Module } from '@nestjs/common';
import { AcpClientModule, AcpClientRef, getAcpClientToken, InjectAcpClient } from 'nestjs-acp';
import { MockAcpAgent } from 'nestjs-acp/testing';
import { boot, deferred, logs } from '../support/app.js';
import { sdkCommand } from './targets.js';

const ask = async (agent: AcpClientRef, text = 'hi') =>
  (await (await agent.newSession({ cwd: '/w' })).prompt(text)).text;

async function register(options: Parameters<typeof AcpClientModule.register>[0]) {
  const app = await boot([], {}, { imports: [AcpClientModule.register(options)] });
  return { app, ref: app.get<AcpClientRef>(getAcpClientToken(options.name)) };
}

describe('AcpClientModule', () => {
  it('injects clients by name, which connect once, on first use', async () => {
    const [first, second] = ['one', 'two'].map((prompt) => new MockAcpAgent({ prompt }));
    @Module({ providers: [{ provide: 'TARGET', useValue: second }], exports: ['TARGET'] })
    class ConfigModule {}
    @Injectable()
    class Service {
      constructor(
        @InjectAcpClient() readonly plain: AcpClientRef,
        @InjectAcpClient('second') readonly named: AcpClientRef,
      ) {}
    }
    const imports = [
      AcpClientModule.register({ target: first }),
      AcpClientModule.registerAsync({
        name: 'second',
        imports: [ConfigModule],
        inject: ['TARGET'],
        useFactory: (target: MockAcpAgent) => ({ target }),
      }),
    ];
    const { plain, named } = (await boot(Service, {}, { imports })).get(Service);
    expect(first.requests).toEqual([]);

    expect(await Promise.all([ask(plain), ask(plain), ask(named)])).toEqual(['one', 'one', 'two']);
    expect(first.requestsTo('initialize')).toHaveLength(1);
  });

  it("logs the agent's stderr, and starts it again after a crash", async () => {
    const { ref } = await register({ name: 'sdk', target: sdkCommand });
    await expect(ask(ref, 'crash')).rejects.toThrow('exited with code 3');

    expect(logs).toContain('log: out of cheese AcpClient:sdk');
    expect(await ask(ref)).toBe('<hi>');
  });

  it('tries again after a failed handshake', async () => {
    let protocolVersion = 9;
    const target = new MockAcpAgent({ methods: { initialize: () => ({ protocolVersion }) } });
    const { ref } = await register({ target });
    await expect(ask(ref)).rejects.toThrow('version 9');
    protocolVersion = 1;
    expect(await ask(ref)).toBe('hi');
  });

  it('closes with the app', async () => {
    const { app, ref } = await register({ target: sdkCommand });
    const client = await ref.connect();
    await app.close();

    expect(await client.closed).toBeUndefined();
    await expect(ref.connect()).rejects.toThrow('has been closed');
  });

  it('does not hold the app up for a handshake', async () => {
    const target = new MockAcpAgent({ methods: { initialize: () => deferred().promise } });
    const { app, ref } = await register({ target });
    const connecting = ref.connect().catch((error) => error.message);
    await target.nextRequest('initialize');
    await app.close();
    expect(await connecting).toContain('has been closed');
  });

  it('fails the boot without a target', async () => {
    await expect(register({} as never)).rejects.toThrow('needs the option `target`');
  });
});
