import { defaultSettingsMiddleware, wrapLanguageModel } from 'ai';
import { createOllama } from 'ollama-ai-provider-v2';
import { z } from 'zod';
import { Backend, type Model } from './backend.js';
import { ollamaFetch } from './ollama.fetch.js';

const TAGS = z.object({ models: z.array(z.object({ name: z.string() })) });

/** Ollama's native API which, unlike its OpenAI-compatible one, lets a request set the context. */
export class OllamaBackend extends Backend {
  private readonly baseURL = `${this.config.baseUrl.replace(/\/(v1|api)$/i, '')}/api`;

  model(id: string): Model {
    const { temperature, maxOutputTokens, contextSize } = this.config;
    const options = { temperature, num_predict: maxOutputTokens, num_ctx: contextSize };
    const provider = createOllama({
      baseURL: this.baseURL,
      headers: this.headers,
      fetch: ollamaFetch,
    });
    return wrapLanguageModel({
      model: provider(id),
      middleware: defaultSettingsMiddleware({
        settings: { providerOptions: { ollama: { options } } },
      }),
    });
  }

  protected async list(): Promise<string[]> {
    return TAGS.parse(await this.getJson(`${this.baseURL}/tags`)).models.map(({ name }) => name);
  }
}
