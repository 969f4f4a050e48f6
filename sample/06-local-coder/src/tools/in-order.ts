import type { Tool, ToolSet } from 'ai';

/**
 * Runs each call only once the one before it has ended. The AI SDK starts a step's calls together,
 * so two edits of one file would both start from its old text, and a test could overtake its fix.
 */
export function inOrder(tools: ToolSet): ToolSet {
  let previous: Promise<unknown> = Promise.resolve();
  const queued = (tool: Tool): Tool => ({
    ...tool,
    execute(input, options): Promise<unknown> {
      const run = (): unknown => tool.execute?.(input, options);
      return (previous = previous.then(run, run));
    },
  });
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, queued(tool)]));
}
