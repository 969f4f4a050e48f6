import { Socket, type ConnectOpts, type SocketConstructorOpts } from 'node:net';
import type { Readable } from 'node:stream';

const READ_BYTES = 64 * 1024;

/**
 * Takes stdin for the protocol. A pipe is read into one buffer, since a stream's allocation and
 * bookkeeping for each read cost a tenth of a short turn. So a chunk is valid only during its event.
 */
export function captureStdin(): Readable {
  // First, since Node cannot open it once the descriptor is being read.
  const { stdin } = process;
  // No test runs on Windows, so it keeps the well-trodden way.
  if (process.platform === 'win32') return stdin;
  const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
  const callback = (length: number): boolean => {
    const chunk = buffer.subarray(0, length);
    if (stdin.readableFlowing) stdin.push(Buffer.from(chunk));
    pipe.emit('data', chunk);
    return true;
  };
  const options: SocketConstructorOpts & ConnectOpts = {
    fd: 0,
    writable: false,
    onread: { buffer, callback },
  };
  let pipe: Socket;
  try {
    pipe = new Socket(options);
  } catch {
    return stdin; // It is a file or a terminal, or the app is already reading it.
  }
  // A descriptor can have only one reader, so the app's `process.stdin` is fed from this one.
  stdin._read = () => undefined;
  return pipe.on('end', () => stdin.resume().push(null));
}
