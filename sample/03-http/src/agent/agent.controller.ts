import { SkipThrottle } from '@nestjs/throttler';
import { AcpController } from 'nestjs-acp';

@AcpController('acp')
@SkipThrottle()
export class AgentController {}
