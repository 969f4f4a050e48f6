import { BadRequestException } from '@nestjs/common';
import { AcpArgumentResolver, type AcpParameter, type AcpRequest } from 'nestjs-acp';

/** A command's arguments, split at spaces. Double quotes keep several words together. */
export class Words {
  constructor(private readonly words: string[]) {}

  /** @throws BadRequestException unless there is one word for each name. */
  take(...names: string[]): string[] {
    if (this.words.length === names.length) return this.words;
    throw new BadRequestException(`Expected ${names.map((name) => `<${name}>`).join(' ')}`);
  }
}

/** Gives every prompt handler's parameter of type `Words` its value. */
@AcpArgumentResolver()
export class WordsResolver implements AcpArgumentResolver {
  supports({ type, method }: AcpParameter): boolean {
    return type === Words && method === 'session/prompt';
  }

  resolve(_parameter: AcpParameter, { turn }: AcpRequest): Words {
    const matches = [...(turn?.text ?? '').matchAll(/"([^"]*)"|\S+/g)];
    return new Words(matches.map(([word, quoted]) => quoted ?? word));
  }
}
