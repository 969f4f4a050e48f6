/** Whether a path is absolute on any system: the other side may run on a different one (RPC-13). */
export function isAbsolutePath(path: string): boolean {
  return (path.startsWith('/') || isWindowsPath(path)) && !path.includes('\0');
}

/** Whether a path starts with a drive or a UNC share. */
export function isWindowsPath(path: string): boolean {
  return /^([A-Za-z]:[\\/]|\\\\)/.test(path);
}
