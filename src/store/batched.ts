import { setImmediate as nextTurn } from "node:timers/promises";
import type { Outcome, Store } from "./store.js";

/** A step is one statement or script, during which the store serves nobody else. */
const MAX_KEYS = 500;

interface Batch {
  /** Each key's place in the step. */
  places: Map<string, number>;
  outcome: Promise<Outcome>;
}

/**
 * Makes one step of all the reads that are asked for in one turn of the event loop, by any call. Nothing is
 * cached: each read reaches the store after it was asked for, so it sees every change made before that.
 */
export function withBatchedReads(store: Store): Store {
  let open: Batch | undefined;

  const begin = (): Batch => {
    const places = new Map<string, number>();
    const outcome = nextTurn().then(() => {
      if (open?.places === places) open = undefined;
      return store.transact({ read: [...places.keys()] });
    });
    return { places, outcome };
  };

  return {
    ...store,
    transact(step) {
      const { read = [], write } = step;
      if (write?.length) return store.transact(step);
      if (!open || open.places.size + read.length > MAX_KEYS) open = begin();
      const { places, outcome } = open;
      for (const key of read) if (!places.has(key)) places.set(key, places.size);
      return outcome.then(({ now, values }) => {
        return { now, committed: true, values: read.map((key) => values[places.get(key) as number] ?? null) };
      });
    },
  };
}
