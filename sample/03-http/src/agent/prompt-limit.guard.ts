import { HttpException, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { InjectThrottlerStorage, type ThrottlerStorage } from '@nestjs/throttler';
import { AcpExecutionContext } from 'nestjs-acp';
import { idOf, type User } from '../auth/user.js';

const LIMIT = 20;
const MINUTE = 60_000;

@Injectable()
export class PromptLimitGuard implements CanActivate {
  constructor(@InjectThrottlerStorage() private readonly storage: ThrottlerStorage) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const { user } = AcpExecutionContext.create(context).getRequest();
    const key = `prompts:${idOf(user as User)}`;
    const count = await this.storage.increment(key, MINUTE, LIMIT, MINUTE, 'prompts');
    if (!count.isBlocked) return true;
    throw new HttpException(`Too many prompts. Try again in ${count.timeToBlockExpire} s`, 429);
  }
}
