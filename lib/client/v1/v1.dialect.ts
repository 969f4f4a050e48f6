import { Codec } from '../../protocol/codec.js';
import { V1_SCHEMA } from '../../protocol/generated/v1.schema.js';
import { RpcCode } from '../../rpc/message.js';
import type { RequestOptions } from '../../rpc/outgoing-requests.js';
import { AcpPeerError } from '../../rpc/peer.error.js';
import type { RpcPeer } from '../../rpc/rpc.peer.js';
import type { ClientDialect, Outcome } from '../client.dialect.js';
import { messageOf } from '../client.options.js';

/** Immutable, and costly to parse for each connection. */
let sharedCodec: Codec | undefined;

/** Version 1, where nothing needs translating and a turn is one request. */
export class V1Dialect implements ClientDialect {
  readonly version = 1;
  private readonly codec = (sharedCodec ??= new Codec(V1_SCHEMA));

  constructor(private readonly peer: RpcPeer) {}

  check(method: string, params: unknown): unknown {
    return this.codec.writeParams(method, params);
  }

  request(method: string, params: unknown, options: RequestOptions, outcome: Outcome): void {
    const onResult = (given: unknown): void => {
      let result: unknown;
      try {
        result = this.codec.readResult(method, given);
      } catch (cause) {
        const message = `the answer is malformed: ${messageOf(cause)}`;
        const error = { code: RpcCode.InternalError, message };
        return outcome.reject(new AcpPeerError(method, error, { cause }));
      }
      outcome.resolve(result);
    };
    this.peer.request(method, params, options).then(onResult, (error) => outcome.reject(error));
  }

  notify(method: string, params: unknown): void {
    this.peer.notify(method, params);
  }

  readParams(method: string, params: unknown): unknown {
    return this.codec.readParams(method, params);
  }

  writeResult(method: string, result: unknown): unknown {
    return this.codec.writeResult(method, result);
  }
}
