import type { Outcome, Step, Store } from "../store.js";

/** How long a store may stay silent. A refusal must reach the caller within two seconds. */
export const PATIENCE_MS = 1500;

/** A store behind a network, which may be away, silent, or back without its data. */
export interface Driver extends Store {
  /** With `provided`, the step commits only if that key holds that value, as if a write expected it. */
  transact(step: Step, provided?: { key: string; value: string }): Promise<Outcome>;
}

/** Rejects if `work` takes too long, however many round trips it makes. The work may still take effect. */
export function inTime<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const late = () => reject(new Error(`The store did not answer within ${PATIENCE_MS} ms.`));
    // If this process was the slow one, the answer may be waiting to be read.
    const timer = setTimeout(() => setImmediate(late), PATIENCE_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Whole milliseconds, and small enough to add to a clock. */
export function wholeTtl(ttlMs: number | undefined): number | undefined {
  return ttlMs === undefined || ttlMs > 2 ** 50 ? undefined : Math.max(0, Math.ceil(ttlMs));
}

export function newerLayout(version: unknown): Error {
  return new Error(`It has layout ${version}, from a newer handleguard. Upgrade to open it.`);
}
