import { parseBinding } from "./binding.js";
import type { Holder } from "./holder.js";
import type { Kind } from "./kind.js";
import { statusOf } from "./lifetime.js";
import type { Use } from "./registry.js";
import type { Sighting } from "./sightings.js";

export interface Ownership {
  own: Sighting[];
  foreign: Sighting[];
  /** Last minted for another, and live for the caller too, on this server: only the instance tells them apart. */
  twins: Use[];
}

/** Separate processes mint the same values, so one that was last minted for another may be the caller's as well. */
export async function sortByOwner(
  holder: Holder,
  kinds: readonly Kind[],
  sighted: Sighting[],
): Promise<Ownership> {
  const sorted: Ownership = { own: sighted.filter(({ key }) => holder.owns(key)), foreign: [], twins: [] };
  for (const sighting of sighted.filter(({ key }) => !holder.owns(key))) {
    const { binding, value } = sighting;
    const there = holder.anyHostKey(binding.kind, value, binding.server);
    const here = kinds.map((kind) => holder.bindingKey(kind, value));
    const keys = binding.server === holder.server ? here : [...here, there, `${there}/${holder.host}`];
    const { values, now } = await holder.vault.transact({ read: keys });
    const live = keys.findIndex((key, index) => {
      const stored = parseBinding(key, values[index]);
      return stored && statusOf(stored.binding, now) === "live";
    });
    const kind = kinds[live];
    if (kind) sorted.twins.push({ kind, shown: value });
    if (live < 0) sorted.foreign.push(sighting);
  }
  return sorted;
}
