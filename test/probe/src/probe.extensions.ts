import { UseGuards } from '@nestjs/common';
import { IsInt } from 'class-validator';
import { AcpHandlers, ExtNotification, ExtRequest, Params } from 'nestjs-acp';
import { CallCounter, ClientName } from './probe.providers.js';

class AddDto {
  @IsInt()
  a!: number;

  @IsInt()
  b!: number;
}

@AcpHandlers()
export class ProbeExtensions {
  constructor(private readonly counter: CallCounter) {}

  @ExtRequest('_probe/add')
  add(@Params() { a, b }: AddDto): { sum: number } {
    return { sum: a + b };
  }

  @ExtRequest('_probe/forbidden')
  @UseGuards({ canActivate: () => false })
  forbidden(): void {}

  @ExtRequest('_probe/calls')
  calls(): { calls: Record<string, number> } {
    return { calls: this.counter.calls };
  }

  @ExtRequest('_probe/resolved')
  resolved(name: ClientName): { value: string | undefined } {
    return { value: name.value };
  }

  @ExtRequest('_probe/cyclic')
  cyclic(): object {
    const value: { self?: object } = {};
    value.self = value;
    return value;
  }

  @ExtNotification('_probe/note')
  note(): void {
    throw new Error('A notification failed');
  }
}
