import { ContextIdFactory, ModuleRef, type ContextId } from '@nestjs/core';
import type { AcpRequest } from '../context/acp-request.js';
import type { Host } from '../discovery/agent.definition.js';

/** Nest's request scope, for ACP calls. A hook shares the scope of the call that it runs in. */
export class RequestScope {
  private readonly contexts = new WeakMap<AcpRequest, ContextId>();

  /** Whether the provider, and every enhancer on it, is the same for all calls. */
  static isStatic({ wrapper }: Host): boolean {
    return wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
  }

  contextOf(request: AcpRequest, host: Host): ContextId {
    let id = this.contexts.get(request);
    if (!id) {
      id = ContextIdFactory.getByRequest(request);
      this.contexts.set(request, id);
      // A durable tree outlives the call, so it gets the strategy's payload instead.
      const value = id.payload && host.wrapper.isDependencyTreeDurable() ? id.payload : request;
      moduleRefOf(host).registerRequestByContextId(value, id);
    }
    return id;
  }

  /** The provider's instance in this context; its enhancers are instantiated with it. */
  async resolve(host: Host, id: ContextId): Promise<object> {
    if (RequestScope.isStatic(host)) return host.wrapper.instance as object;
    return moduleRefOf(host).resolve<object>(host.wrapper.token, id, { strict: true });
  }
}

function moduleRefOf({ module }: Host): ModuleRef {
  return module.getProviderByKey<ModuleRef>(ModuleRef).instance;
}
