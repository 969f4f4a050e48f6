import { lstat, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type { AcpSession } from 'nestjs-acp';

/**
 * The absolute form of a path that the model gave. Editors read and write wherever they are told
 * to, so every tool passes its paths through here.
 *
 * @throws if it leads out of the session's directories, once symlinks are followed.
 */
export async function confine(session: AcpSession, given: string): Promise<string> {
  const path = resolve(session.cwd, given);
  const real = await realLocation(path);
  for (const root of [session.cwd, ...session.additionalDirectories]) {
    const way = relative(await realLocation(root), real);
    if (way.split(sep)[0] !== '..' && !isAbsolute(way)) return path;
  }
  throw new Error(`${given} is outside the session's directories.`);
}

/** As {@link confine}, but not in `.git`, where a setting or a hook would run as a command. */
export async function confineChange(session: AcpSession, given: string): Promise<string> {
  const path = await confine(session, given);
  const parts = (await realLocation(path)).toLowerCase().split(sep);
  if (parts.includes('.git')) throw new Error(`${given} is one of Git's own files.`);
  return path;
}

/** Where a file is, or would be made. */
async function realLocation(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || dirname(path) === path) throw error;
  }
  // Writing to a broken link would make its target, wherever that is.
  if (await lstat(path).catch(() => false)) throw new Error(`${path} is a link to nothing.`);
  return join(await realLocation(dirname(path)), basename(path));
}
