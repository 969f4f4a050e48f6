// An agent that leans on the parts of Nest that the package reaches by deep imports.
import {
  Inject,
  Injectable,
  Module,
  Scope,
  UseGuards,
  UseInterceptors,
  type CallHandler,
  type CanActivate,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { APP_GUARD, REQUEST } from '@nestjs/core';
import {
  AcpAgent,
  AcpController,
  AcpExecutionContext,
  AcpHandlers,
  AcpModule,
  AcpRequest,
  ExtRequest,
  Params,
  Prompt,
  PromptContext,
} from 'nestjs-acp';
import { map } from 'rxjs';

@Injectable()
class NoMallory implements CanActivate {
  canActivate(context: ExecutionContext) {
    return AcpExecutionContext.create(context).getTurn()?.text !== 'Mallory';
  }
}

@Injectable({ scope: Scope.REQUEST })
class NoTrudy implements CanActivate {
  constructor(@Inject(REQUEST) private readonly request: AcpRequest) {}

  canActivate() {
    return this.request.turn?.text !== 'Trudy';
  }
}

@Injectable()
class Wrap implements NestInterceptor {
  intercept(_: ExecutionContext, next: CallHandler) {
    return next.handle().pipe(map((wrapped) => ({ wrapped })));
  }
}

@AcpAgent({ name: 'greeter', version: '1.0.0' })
class Greeter {
  constructor(private readonly greeting: string) {}

  @Prompt()
  @UseGuards(NoMallory)
  async *prompt(turn: PromptContext) {
    yield `${this.greeting}, `;
    yield `${turn.text}!`;
  }
}

let instances = 0;

@Injectable({ scope: Scope.REQUEST })
class Call {
  readonly instance = ++instances;

  constructor(@Inject(REQUEST) readonly request: AcpRequest) {}
}

@AcpHandlers()
class Extensions {
  constructor(private readonly call: Call) {}

  @ExtRequest('_app/call')
  @UseInterceptors(Wrap)
  describe(@Params('word') word: string) {
    return { word, method: this.call.request.method, instance: this.call.instance };
  }
}

@AcpController({ path: 'acp', playground: true })
class AgentController {}

@AcpController('teams/:team/acp')
class TeamController {}

@Module({
  imports: [AcpModule.forRoot()],
  controllers: [AgentController, TeamController],
  providers: [
    { provide: Greeter, useFactory: () => new Greeter('Hello') },
    { provide: APP_GUARD, useClass: NoTrudy, scope: Scope.REQUEST },
    Call,
    Extensions,
  ],
})
export class AppModule {}
