import type { Store } from "./store.js";

/** Holds the time, by the store's clock, at which the store was last found to have lost data. */
export const LOST_KEY = "lost";

/** Holds a number that grows as the store is written to. A store that shows less than it once did has lost data. */
export const POSITION_KEY = "position";

/**
 * Entries that permit something, and that are deleted when they are revoked or spent. A rollback brings those back,
 * and nothing tells them from the others, so a loss deletes all of them.
 */
export const REVOCABLE_PREFIXES = [
  "token/",
  "approval/",
  "waiting/",
  "allowed/",
  "continuation/",
  "console/code/",
  "console/session/",
  "user-key/",
  "oauth/",
  "account/",
  "account-pending/",
];

/** For a loss that nothing could notice. It sets the position back, which is how any other shows. */
export async function declareLoss(store: Pick<Store, "transact">): Promise<void> {
  await store.transact({ write: [{ key: POSITION_KEY, value: "-1" }] });
  await store.transact({ read: [LOST_KEY] });
}
