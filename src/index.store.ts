// `handleguard/store`: for keeping handles in a database of your own.
export { storeContract } from "./store/contract.js";
export { memoryStore } from "./store/memory.js";
export type { Entry, Outcome, Step, Store, Write } from "./store/store.js";
