import { runDue, scheduleWrite } from "../store/schedule.js";
import type { Write } from "../store/store.js";
import type { Vault } from "../store/vault.js";
import { type Binding, parseBinding, type Stored, writeBinding } from "./binding.js";
import { endsAt, statusOf } from "./lifetime.js";

/** Commit this with a new binding, so that one with a `cleanup` queue is cleaned up after it expires. */
export function cleanupWrites(key: string, binding: Binding): Write[] {
  return binding.cleanup ? [scheduleWrite(binding.cleanup, endsAt(binding), key)] : [];
}

/**
 * Runs `cleanUp` for each binding of `queue` that has ended: at least once, and on one node at a time.
 * If it rejects, it runs again later. What `isMine` declines is left for the next node that looks.
 */
export function cleanUpEnded<B extends Binding>(
  vault: Vault,
  queue: string,
  cleanUp: (stored: Stored<B>) => Promise<void>,
  isMine?: (stored: Stored<B>) => Promise<boolean>,
): Promise<void> {
  return runDue(vault, queue, async (key, now) => {
    const stored = await settleExpiry<B>(vault, key);
    if (!stored?.binding.cleanup) return undefined;
    if (!stored.binding.ended) return endsAt(stored.binding);
    if (isMine && !(await isMine(stored))) return now;
    await cleanUp(stored);
    return vault.update([key], ([raw], now) => {
      const binding = parseBinding(key, raw)?.binding;
      // The key may have been bound again meanwhile.
      const same = binding?.createdAt === stored.binding.createdAt;
      const write = same ? [writeBinding(key, { ...binding, cleanup: undefined }, now)] : [];
      return { write, result: undefined };
    });
  });
}

/** Writes an expiry down, so that a call that read the binding just before cannot renew it afterwards. */
function settleExpiry<B extends Binding>(vault: Vault, key: string): Promise<Stored<B> | undefined> {
  return vault.update([key], ([raw], now) => {
    const stored = parseBinding<B>(key, raw);
    if (!stored || stored.binding.ended || statusOf(stored.binding, now) === "live")
      return { result: stored };
    const binding: B = { ...stored.binding, ended: { how: "expired", at: endsAt(stored.binding) } };
    return {
      write: [writeBinding(key, binding, now)],
      result: { key, raw: JSON.stringify(binding), binding },
    };
  });
}
