import { Module } from '@nestjs/common';
import { NotesModule } from '../notes/notes.module.js';
import { AgentController } from './agent.controller.js';
import { NotesAgent } from './notes.agent.js';

@Module({ imports: [NotesModule], controllers: [AgentController], providers: [NotesAgent] })
export class AgentModule {}
