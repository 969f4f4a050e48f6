import { AcpController } from 'nestjs-acp';

@AcpController('acp')
export class NotesController {}
