/** What a database holds is not for this release to use. Nothing in it has been changed. */
export class StoreFormatError extends Error {
  /** For telling it apart where `instanceof` cannot, as across the package's two builds. */
  override readonly name = 'StoreFormatError';

  constructor(
    /** Damaged; another program's; or written by a later release. */
    readonly reason: 'corrupt' | 'foreign' | 'newer',
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/**
 * The migrations that a database in format `version` still needs; 0 is an empty one.
 *
 * The version is read only on connecting, and processes of an earlier release may still be
 * running. So a migration keeps their statements correct, or makes them fail.
 *
 * @param place The database, in words.
 * @throws StoreFormatError if the format is newer than the last migration.
 */
export function pendingMigrations<T>(all: readonly T[], version: number, place: string): T[] {
  if (version <= all.length) return all.slice(version);
  throw new StoreFormatError(
    'newer',
    `${place} is in format ${version}, newer than format ${all.length}, the last that this ` +
      'release of nestjs-acp reads. Upgrade the package.',
  );
}
