// The floor for start-up and memory: Nest with nothing in it, and then the bare loop.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';

class Empty {}
Module({})(Empty);
await NestFactory.createApplicationContext(Empty, { logger: false });
await import('./bare.mjs');
