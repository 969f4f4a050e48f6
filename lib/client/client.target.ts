import type { Transport } from '../rpc/transport.js';

/** An agent at the other end of a transport that has not been started yet. */
export interface TransportTarget {
  readonly transport: Transport;
}

/** Where an agent is. */
export type AcpTarget = TransportTarget;

/** Opens the way to a target. From here on the client knows only the transport. */
export function openTarget(target: AcpTarget): Promise<Transport> {
  return target?.transport
    ? Promise.resolve(target.transport)
    : Promise.reject(new TypeError('The target must be { transport }'));
}
