import { loadPeer } from '../peers/optional-peer.js';

export type AiSdk = typeof import('ai');

export function loadAi(): Promise<AiSdk> {
  return loadPeer('ai', 'nestjs-acp/ai', () => import('ai'));
}
