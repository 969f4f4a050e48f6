import { AcpAgent, ExtRequest, Params, Prompt, PromptContext } from 'nestjs-acp';
import { AddDto } from './add.dto.js';
import { NamesService } from './names.service.js';

@AcpAgent({ name: 'greeter', version: '1.0.0' })
export class GreeterAgent {
  constructor(private readonly names: NamesService) {}

  @Prompt()
  async *prompt(turn: PromptContext): AsyncIterable<string> {
    yield 'Hello, ';
    yield await this.names.find(turn.text, turn.signal);
  }

  @ExtRequest('_greeter/add')
  add(@Params() { a, b }: AddDto): { sum: number } {
    return { sum: a + b };
  }
}
