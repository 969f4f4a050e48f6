/** @throws TypeError that names the first option which `store` does not have. */
export function assertKnownOptions(store: string, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw new TypeError(`${store} has no option \`${unknown}\`. It has: ${known.join(', ')}.`);
}
