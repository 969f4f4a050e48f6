import type { AgentApp } from '@agentclientprotocol/sdk';

export function createAgent(): AgentApp;
