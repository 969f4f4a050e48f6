import type { CoderConfig } from '../config/coder.config.js';
import type { Backend } from './backend.js';
import { OllamaBackend } from './ollama.backend.js';
import { OpenAiBackend } from './openai.backend.js';

export function createBackend(config: CoderConfig): Backend {
  return config.backend === 'ollama' ? new OllamaBackend(config) : new OpenAiBackend(config);
}
