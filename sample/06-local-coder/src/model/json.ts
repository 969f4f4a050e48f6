export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `undefined` if `text` is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A call's arguments, whether they came as an object or as JSON in a string, even twice over. */
export function toArguments(value: unknown): object | undefined {
  if (typeof value === 'string') return toArguments(parseJson(value));
  return isObject(value) ? value : undefined;
}
