/** About 7,000 tokens, so that one result leaves room in the default context for the task. */
export const MAX_RESULT_LENGTH = 20_000;

/** The start of a long text, with a note that tells the model that there is more. */
export function clip(text: string, length = MAX_RESULT_LENGTH): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length).toWellFormed()}\n[Cut here. Ask for a smaller part to see more.]`;
}
