import type { Store } from "./store.js";

/** A store for tests and for a single process that may forget everything when it stops. */
export function memoryStore({ now: clock = Date.now }: { now?: () => number } = {}): Store {
  const entries = new Map<string, { value: string; expiresAt: number }>();
  let reapAtSize = 1024;

  const get = (key: string, now: number) => {
    const entry = entries.get(key);
    return entry && entry.expiresAt > now ? entry.value : null;
  };

  // Reaping each time the map has doubled needs no timer, and costs a constant amount per write.
  const reap = (now: number) => {
    for (const [key, entry] of entries) if (entry.expiresAt <= now) entries.delete(key);
    reapAtSize = Math.max(1024, entries.size * 2);
  };

  return {
    async transact({ read = [], write = [] }) {
      const now = clock();
      const values = read.map((key) => get(key, now));
      const committed = write.every(({ key, expect }) => expect === undefined || expect === get(key, now));
      if (committed) {
        for (const { key, value, ttlMs = Number.POSITIVE_INFINITY } of write) {
          if (value === null) entries.delete(key);
          else entries.set(key, { value, expiresAt: now + ttlMs });
        }
        if (entries.size > reapAtSize) reap(now);
      }
      return { now, values, committed };
    },

    async scan(prefix, { limit, after = "" }) {
      const now = clock();
      const found = [];
      for (const [key, { value, expiresAt }] of entries) {
        if (key.startsWith(prefix) && key > after && expiresAt > now) found.push({ key, value });
      }
      return found.sort((a, b) => (a.key < b.key ? -1 : 1)).slice(0, limit);
    },

    async close() {},
  };
}
