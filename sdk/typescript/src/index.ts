export { type ListQuery, Muster } from "./client.js";
export { type Accepted, MusterError } from "./error.js";
export { cursorOf, type EventQuery, verifyWebhook } from "./events.js";
export type { Config } from "./transport.js";
export type * from "./types.js";
