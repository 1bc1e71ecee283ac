import type { Principal } from "../../core/principal.js";
import { Refusal } from "../../core/refusal.js";
import { ownerOf } from "../../handles/binding.js";
import type { Vault } from "../../store/vault.js";

interface Saved {
  value: string;
  savedAt: number;
}

/** The API keys that users have entered for one server. Each is sealed for its owner and that server. */
export class UserKeys {
  constructor(
    private readonly vault: Vault,
    private readonly server: string,
  ) {}

  async save(principal: Principal, value: string): Promise<void> {
    const key = this.#keyOf(principal);
    const saved: Saved = { value, savedAt: Date.now() };
    await this.vault.transact({ write: [{ key, value: this.vault.seal(key, saved) }] });
  }

  async remove(principal: Principal): Promise<void> {
    await this.vault.transact({ write: [{ key: this.#keyOf(principal), value: null }] });
  }

  async savedAt(principal: Principal): Promise<number | undefined> {
    return (await this.#read(principal))?.savedAt;
  }

  /** Read for every request, so that a change takes effect at once on every replica. */
  async find(principal: Principal): Promise<string | undefined> {
    return (await this.#read(principal))?.value;
  }

  refuseMissing(): never {
    const message =
      `${this.server} needs the user's own API key. Ask them to enter it under "My keys" in the handleguard ` +
      "console, and never in this conversation. Then try again.";
    throw new Refusal("policy_denied", message).because("no key of the user's");
  }

  async #read(principal: Principal): Promise<Saved | undefined> {
    const key = this.#keyOf(principal);
    const [sealed] = (await this.vault.transact({ read: [key] })).values;
    return sealed ? this.vault.unseal(key, sealed) : undefined;
  }

  #keyOf(principal: Principal): string {
    return `user-key/${ownerOf(this.vault, principal)}/${this.server}`;
  }
}

/** A key without the scheme that was pasted with it. Where the gateway adds no `scheme`, the user's own is needed. */
export function withoutScheme(key: string, scheme: string | undefined): string {
  const [, word = "", rest = ""] = /^(\S+)\s*(.*)$/s.exec(key) ?? [];
  const isScheme = scheme && [scheme.toLowerCase(), "bearer"].includes(word.toLowerCase());
  return isScheme ? withoutScheme(rest, scheme) : key;
}
