import type { Vault } from "../../../store/vault.js";
import { ACCOUNT_PREFIX, type Account } from "./accounts.js";

export interface ListedAccount {
  owner: string;
  server: string;
  account: Account;
}

/** Every user's accounts, also at servers that the configuration no longer names. */
export async function listAccounts(vault: Vault): Promise<ListedAccount[]> {
  const found: ListedAccount[] = [];
  for await (const { key, value } of vault.scan(ACCOUNT_PREFIX)) {
    // An account's id and lease are under longer keys.
    const [owner, server, ...rest] = key.slice(ACCOUNT_PREFIX.length).split("/");
    if (owner && server && rest.length === 0)
      found.push({ owner, server, account: vault.unseal(key, value) });
  }
  return found;
}
