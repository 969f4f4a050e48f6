import { BadRequestException } from '@nestjs/common';
import type { JSONSchema7 } from 'ai';
import type { ValidationError } from 'class-validator';
import { propertiesOf, type Dto, type DtoProperty } from '../../protocol/dto.properties.js';
import { loadPeer } from '../../protocol/optional-peer.js';
import { isRecord } from '../../rpc/message.js';
import { loadAi } from '../ai.peer.js';
import { DESCRIPTION_METADATA, type StandardSchema } from './tool.decorator.js';

const FEATURE = 'A @Tool() whose input is a class';
const MAX_NESTING = 8;

/** A tool's arguments: what the model is told of them, and how they are checked. */
export interface ToolInput {
  readonly schema: JSONSchema7;
  /** @throws BadRequestException that says what to change. */
  check(given: unknown): Promise<unknown>;
}

export async function toolInputOf(
  source: Dto | StandardSchema<unknown> | undefined,
): Promise<ToolInput> {
  if (!source) return { schema: { type: 'object', properties: {} }, check: async () => ({}) };
  return '~standard' in source ? standardInput(source) : dtoInput(source);
}

async function standardInput(source: StandardSchema<unknown>): Promise<ToolInput> {
  const { asSchema } = await loadAi();
  const converted = asSchema(source as Parameters<typeof asSchema>[0]);
  return {
    schema: await converted.jsonSchema,
    async check(given): Promise<unknown> {
      const result = await converted.validate?.(given);
      if (result && !result.success) throw invalid([result.error.message]);
      return result ? result.value : given;
    },
  };
}

async function dtoInput(dto: Dto): Promise<ToolInput> {
  const { plainToInstance } = await loadPeer(
    'class-transformer',
    FEATURE,
    () => import('class-transformer'),
  );
  // class-transformer keeps `@Type()` to itself, but shows it by what it makes of an empty object.
  const classOf = (parent: Dto, name: string): Dto => {
    const made = (plainToInstance(parent, { [name]: {} }) as Record<string, object>)[name];
    if (made.constructor !== Object) return made.constructor as Dto;
    throw new TypeError(`${parent.name}.${name} is @ValidateNested(), so it needs @Type() too`);
  };
  const schema = await objectSchema(dto, classOf, 0);
  const { validate } = await import('class-validator');
  return {
    schema,
    async check(given): Promise<unknown> {
      if (!isRecord(given)) throw invalid(['the arguments must be an object']);
      // Models write `null` for what they leave out, which would overwrite a default.
      const present = Object.entries(given).filter(([, value]) => value !== null);
      const instance = plainToInstance(dto, Object.fromEntries(present));
      const errors = await validate(instance, { whitelist: true });
      if (errors.length > 0) throw invalid(problemsOf(errors, ''));
      return instance;
    },
  };
}

async function objectSchema(
  dto: Dto,
  classOf: (parent: Dto, name: string) => Dto,
  depth: number,
): Promise<JSONSchema7> {
  if (depth > MAX_NESTING) return { type: 'object' }; // The class contains itself.
  const all = await propertiesOf(dto, FEATURE);
  const schemaOf = async ({
    name,
    keywords,
    itemKeywords,
    isNested,
    fallback,
  }: DtoProperty): Promise<object> => {
    const nested = isNested
      ? await objectSchema(classOf(dto, name), classOf, depth + 1)
      : undefined;
    const isList = keywords.type === 'array' || Object.keys(itemKeywords).length > 0;
    const description = Reflect.getMetadata(
      DESCRIPTION_METADATA,
      dto.prototype as object,
      name,
    ) as unknown;
    const own = isList ? { type: 'array', items: nested ?? itemKeywords } : nested;
    return { ...keywords, ...own, description, default: fallback };
  };
  const properties = await Promise.all(all.map(async (one) => [one.name, await schemaOf(one)]));
  const required = all.filter(({ isRequired }) => isRequired).map(({ name }) => name);
  const schema = { type: 'object', properties: Object.fromEntries(properties) as object, required };
  return JSON.parse(JSON.stringify(schema)) as JSONSchema7;
}

function problemsOf(errors: readonly ValidationError[], path: string): string[] {
  return errors.flatMap(({ property, constraints = {}, children = [] }) => [
    ...Object.values(constraints).map((problem) => path + problem),
    ...problemsOf(children, `${path}${property}.`),
  ]);
}

function invalid(problems: readonly string[]): BadRequestException {
  return new BadRequestException(`Invalid arguments: ${problems.join('; ')}`);
}
