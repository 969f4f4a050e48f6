import { randomBytes } from 'node:crypto';

/** With no secret given, tokens last only as long as the process. */
export const JWT_SECRET = process.env.JWT_SECRET || randomBytes(32).toString('hex');

/** Where the app's web pages are served from. */
export const WEB_ORIGIN = process.env.WEB_ORIGIN || 'http://localhost:5173';
