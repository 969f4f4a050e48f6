import { loadPeer } from '../../protocol/optional-peer.js';
import type { ElicitationSchema } from '../../protocol/types.js';
import { schemaForm, type FieldSchema, type Form } from './schema.form.js';

type Dto = new () => object;

/** One class-validator decorator on one property. */
interface Rule {
  readonly name?: string;
  readonly type: string;
  readonly propertyName: string;
  readonly constraints?: unknown[];
  readonly each?: boolean;
}

// What a form can show of each decorator. The others still apply when the answer is checked.
const KEYWORDS: Record<string, (first: never, second: never) => FieldSchema> = {
  isString: () => ({ type: 'string' }),
  isNumber: () => ({ type: 'number' }),
  isInt: () => ({ type: 'integer' }),
  isBoolean: () => ({ type: 'boolean' }),
  isEmail: () => ({ type: 'string', format: 'email' }),
  isUrl: () => ({ type: 'string', format: 'uri' }),
  isDateString: () => ({ type: 'string', format: 'date-time' }),
  isIso8601: () => ({ type: 'string', format: 'date-time' }),
  isIn: (values: unknown[]) => choices(values),
  isEnum: (members: object) => choices(Object.values(members)),
  min: (minimum: number) => ({ minimum }),
  max: (maximum: number) => ({ maximum }),
  minLength: (minLength: number) => ({ minLength }),
  maxLength: (maxLength: number) => ({ maxLength }),
  isLength: (minLength: number, maxLength?: number) => ({ minLength, maxLength }),
  matches: (regex: RegExp | string) =>
    regex instanceof RegExp && !regex.flags ? { pattern: regex.source } : {},
  isArray: () => ({ type: 'array' }),
  arrayNotEmpty: () => ({ type: 'array', minItems: 1 }),
  arrayMinSize: (minItems: number) => ({ type: 'array', minItems }),
  arrayMaxSize: (maxItems: number) => ({ type: 'array', maxItems }),
};
const DECLARED_TYPES = new Map<unknown, string>([
  [String, 'string'],
  [Number, 'number'],
  [Boolean, 'boolean'],
]);

/** The form that a class-validator DTO describes. Initialisers are the fields' defaults. */
export async function dtoForm(dto: Dto): Promise<Form> {
  const { getMetadataStorage, validate } = await loadPeer(
    'class-validator',
    'A form made from a class',
    () => import('class-validator'),
  );
  const rules: Rule[] = getMetadataStorage().getTargetValidationMetadatas(dto, '', true, false);
  const defaults = new dto() as Record<string, unknown>;
  const properties: Record<string, FieldSchema> = {};
  const required: string[] = [];
  for (const name of new Set(rules.map(({ propertyName }) => propertyName))) {
    const own = rules.filter(({ propertyName }) => propertyName === name);
    properties[name] = {
      ...fieldOf(dto, name, own),
      title: titleOf(name),
      default: defaults[name],
    };
    const optional = own.some(({ type }) => type === 'conditionalValidation');
    if (!optional && defaults[name] === undefined) required.push(name);
  }
  if (rules.length === 0) throw new TypeError(`${dto.name} has no class-validator decorators`);

  const form = schemaForm({ properties, required } as ElicitationSchema);
  return {
    schema: form.schema,
    async read(answer) {
      const fields = await form.read(answer);
      const content = Object.assign(new dto(), fields.content);
      const errors = await validate(content);
      const problems = errors.flatMap(({ constraints }) => Object.values(constraints ?? {}));
      return { content, problems: problems.length > 0 ? problems : fields.problems };
    },
  };
}

function fieldOf(dto: Dto, name: string, rules: readonly Rule[]): FieldSchema {
  const keywords = (each: boolean): FieldSchema =>
    rules
      .filter((rule) => Boolean(rule.each) === each && Object.hasOwn(KEYWORDS, rule.name ?? ''))
      .map((rule) => KEYWORDS[rule.name as string](...((rule.constraints ?? []) as [never, never])))
      .reduce((all, some) => ({ ...all, ...some }), {});
  const [field, item] = [keywords(false), keywords(true)];
  if (item.enum) return { ...field, type: 'array', items: { type: 'string', enum: item.enum } };

  const declared: unknown = Reflect.getMetadata('design:type', dto.prototype as object, name);
  const type = field.type ?? DECLARED_TYPES.get(declared);
  if (type && type !== 'array') return { ...field, type };
  throw new TypeError(
    `${dto.name}.${name} cannot be a form field. Mark it @IsString(), @IsInt(), @IsNumber() or ` +
      '@IsBoolean(), or, for a list, @IsIn([…], { each: true }).',
  );
}

function choices(values: unknown[]): FieldSchema {
  return values.every((value) => typeof value === 'string') ? { type: 'string', enum: values } : {};
}

/** `branchName` and `branch_name` become "Branch name". */
function titleOf(name: string): string {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .replaceAll('_', ' ')
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}
