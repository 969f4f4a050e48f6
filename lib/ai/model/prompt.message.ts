import type { FilePart, ImagePart, UserModelMessage } from 'ai';
import type { ContentBlock, PromptContext } from '../../index.js';

/** A prompt as a model's message: its text, with links and embedded files, and then its media. */
export function toUserMessage({ text, blocks }: PromptContext): UserModelMessage {
  const media = blocks.flatMap(mediaOf);
  if (media.length === 0) return { role: 'user', content: text };
  return { role: 'user', content: text ? [{ type: 'text', text }, ...media] : media };
}

function mediaOf(block: ContentBlock): (ImagePart | FilePart)[] {
  if (block.type === 'image' || block.type === 'audio') return [partOf(block.data, block.mimeType)];
  if (block.type !== 'resource' || !('blob' in block.resource)) return [];
  // Without a type no provider takes it; its URI is in the text all the same.
  const { blob, mimeType } = block.resource;
  return mimeType ? [partOf(blob, mimeType)] : [];
}

function partOf(given: string, mediaType: string): ImagePart | FilePart {
  // Re-encoded, because the SDK downloads any string that parses as a URL.
  const data = Buffer.from(given.replace(/^data:[^,]*,/, ''), 'base64').toString('base64');
  return /^image\//i.test(mediaType)
    ? { type: 'image', image: data, mediaType }
    : { type: 'file', data, mediaType };
}
