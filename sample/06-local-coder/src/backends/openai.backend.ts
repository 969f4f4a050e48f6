import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { defaultSettingsMiddleware, wrapLanguageModel } from 'ai';
import { z } from 'zod';
import { Backend, type Model } from './backend.js';
import { openAiFetch } from './openai.fetch.js';

const MODELS = z.object({ data: z.array(z.object({ id: z.string() })) });

/**
 * Chat completions, as llama.cpp, LM Studio and vLLM serve them. That API has no field for the
 * context size, so here it only decides how much history is sent.
 */
export class OpenAiBackend extends Backend {
  private readonly baseURL = withVersion(this.config.baseUrl);

  model(id: string): Model {
    const { temperature, maxOutputTokens } = this.config;
    const provider = createOpenAICompatible({
      name: 'local',
      baseURL: this.baseURL,
      headers: this.headers,
      includeUsage: true,
      fetch: openAiFetch,
    });
    return wrapLanguageModel({
      model: provider(id),
      middleware: defaultSettingsMiddleware({ settings: { temperature, maxOutputTokens } }),
    });
  }

  protected async list(): Promise<string[]> {
    return MODELS.parse(await this.getJson(`${this.baseURL}/models`)).data.map(({ id }) => id);
  }
}

/** Adds `/v1`, unless the path names another version, as `/v1beta/openai` does. */
function withVersion(baseUrl: string): string {
  const base = baseUrl.replace(/\/v1$/i, '');
  return /\/v\d/.test(new URL(base).pathname) ? base : `${base}/v1`;
}
