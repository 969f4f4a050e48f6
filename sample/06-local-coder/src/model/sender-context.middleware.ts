import type { LanguageModelMiddleware } from 'ai';

const BLOCK = /<sender_context>(?:(?!<sender_context>)[^])*?<\/sender_context>\s*/gi;

export function withoutSenderContext(text: string): string {
  return text.replace(BLOCK, '');
}

/** Chat harnesses put a block about the sender in the prompt, which small models then answer. */
export const stripSenderContext: LanguageModelMiddleware = {
  specificationVersion: 'v3',
  transformParams: async ({ params }) => ({
    ...params,
    prompt: params.prompt.map((message) => {
      if (message.role !== 'user') return message;
      const content = message.content.map((part) =>
        part.type === 'text' ? { ...part, text: withoutSenderContext(part.text) } : part,
      );
      return { ...message, content };
    }),
  }),
};
