import { type Binding, bindingKey, parseBinding } from "../handles/binding.js";
import type { Vault } from "../store/vault.js";
import { originOf } from "./format.js";
import type { KindSpec } from "./kind.js";

/** One of the library's handles in the store. For a live kind, `instance` is the node that holds the object. */
export interface HandleRecord extends Binding {
  /** How many calls have been committed to it. A commit checks that this is what it read. */
  revision: number;
  /** The minting call has not returned it yet. */
  pending?: true;
  /** Its first value has been superseded. */
  rotated?: true;
}

export function recordKey(vault: Vault, owner: string, kind: KindSpec, value: string): string {
  return bindingKey(vault, owner, kind.server, kind.name, originOf(value));
}

export function parseRecord(key: string, raw?: string | null): HandleRecord | undefined {
  return parseBinding<HandleRecord>(key, raw)?.binding;
}

export function sealState(vault: Vault, key: string, text: string): string {
  return vault.seal(`${key}/state`, text);
}

/** As JSON. Only for a record that is live, or whose cleanup is owed. */
export function stateOf(vault: Vault, key: string, record: Binding): string {
  return vault.unseal(`${key}/state`, record.state ?? "");
}

/** One queue for a kind, so that only nodes that know the kind take its work. */
export function cleanupQueue({ server, name }: KindSpec): string {
  return `library/${encodeURIComponent(server)}/${name}`;
}
