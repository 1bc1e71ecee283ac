import { DAY } from "../../core/duration.js";
import type { Write } from "../../store/store.js";
import type { Vault } from "../../store/vault.js";
import { type Definition, spellingIn, spellingOf } from "./definition.js";

/** All that a comparison needs. It is small, and holds keyed hashes only. */
export interface Head {
  digests: string[];
  /**
   * Set when a person accepted these over a lock file: the hash of what that file said of this name. They
   * count only while it still says so. An old acceptance must not outlast a newly reviewed lock file.
   */
  over?: string;
  /** Those of `digests` that were accepted and have not been served since. Once one is, the others no longer count. */
  awaited?: string[];
}

/** The pinned definitions of one name, sealed, for diffs and lock files. */
export interface Pin {
  server: string;
  versions: Definition[];
  pinnedAt: number;
  /** By a person, not on first sight. */
  accepted?: true;
  over?: string;
}

/** The latest definition of one name that did not match its pin. */
export interface Sighted {
  server: string;
  seen: Definition;
  seenAt: number;
  /** What it was compared with. */
  pinned: Definition[];
  over?: string;
  /** Set while the last that the server gave was a pinned definition again. */
  revertedAt?: number;
}

/** A change that still stands after this long is recorded again when it is next seen. */
export const CHANGE_TTL_MS = 7 * DAY;

export const PREFIX = { head: "pin/", pin: "pinned/", change: "pin-change/" } as const;

export type Keys = Record<keyof typeof PREFIX, string>;

export function pinKeysOf(vault: Vault, server: string, { type, name }: Definition): Keys {
  const id = vault.hash("pin", server, type, name);
  return { head: PREFIX.head + id, pin: PREFIX.pin + id, change: PREFIX.change + id };
}

/** How much one server has had pinned on first sight. */
export interface FirstSightTotal {
  names: number;
  bytes: number;
}

export function totalKeyOf(vault: Vault, server: string): string {
  return `pin-total/${vault.hash("pin total", server)}`;
}

export function digestOf(vault: Vault, ...definitions: Definition[]): string {
  return vault.hash("definition", ...definitions.map(spellingOf).sort());
}

/** Two definitions are the same if they share one of these. */
export function digestsOf(vault: Vault, definition: Definition): string[] {
  const anywhere = definition.folder ? [vault.hash("definition", spellingIn(definition))] : [];
  return [digestOf(vault, definition), ...anywhere];
}

/** The `outgoing` definitions count too, until the server gives the pin's last. */
export function pinWrites(vault: Vault, keys: Keys, pin: Pin, outgoing: Definition[] = []): Write[] {
  const digests = (versions: Definition[]) => [
    ...new Set(versions.flatMap((version) => digestsOf(vault, version))),
  ];
  const head: Head = {
    digests: digests([...outgoing, ...pin.versions]),
    awaited: outgoing.length > 0 ? digests(pin.versions.slice(-1)) : undefined,
    over: pin.over,
  };
  return [
    { key: keys.head, value: JSON.stringify(head) },
    { key: keys.pin, value: vault.seal(keys.pin, pin) },
  ];
}
