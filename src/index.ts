// The library, on any runtime with web-standard APIs. On Node, `handleguard` resolves to index.node.ts.
import type { Convention, Handles } from "./sdk/api.js";
import { createHandles } from "./sdk/handles.js";

export type { Principal } from "./auth/principal.js";
export type { Convention, Denylist, Handle, Handles, Kind, ReadonlyHandle, ToolContext } from "./sdk/api.js";
export { findHandles } from "./sdk/format.js";

/** `name` is the server's identity in the store: processes that share it share their handles. */
export function handleguard(name: string, convention: Convention = {}): Handles {
  return createHandles(name, convention);
}
