import type { Log } from "../../core/log.js";
import type { Principal } from "../../core/principal.js";
import type { AuditTrail } from "../../store/audit.js";
import type { Vault } from "../../store/vault.js";
import type { Runtime } from "../inbound/issuer-client.js";
import { type AccountSettings, Accounts } from "./accounts/accounts.js";
import { accountCredentials } from "./accounts/credentials.js";
import { assertionCredentials, assertionKeys } from "./assertion.js";
import { type GrantSettings, grantCredentials } from "./oauth/grants.js";
import { UserKeys, withoutScheme } from "./user-keys.js";

export { assertionKeys };

/** The user on whose behalf a server is called. */
export interface Requester {
  principal: Principal;
  /** The client's bearer token. Only ever sent to its issuer, for exchange. Background work has none. */
  token?: string;
  /** The id of the user's account at the server. A request that has one is never sent with another. */
  account?: string;
}

/** How the guard proves itself, or its user, to one server. */
export interface Credentials {
  /** Whether the server can tell users apart. */
  perUser: boolean;
  /** Set where each user connects their own account. */
  accounts?: Accounts;
  /** Names are in lower case. Rejects with a message that is safe to show when none can be had. */
  headers(caller: Requester): Promise<Record<string, string>>;
  /** After a 401 or 403 from the server: true if trying once more may work. */
  refused(caller: Requester, response: { status: number; challenge?: string }): Promise<boolean>;
}

interface Server {
  name: string;
  /** With replicas, the first names the server in tokens. */
  url?: string | readonly string[];
  headers?: Readonly<Record<string, string>>;
  credentials?: GrantSettings | AccountSettings | { type: "assertion"; audience?: string; header?: string };
  userKey?: { header?: string; scheme?: string };
}

export function createCredentials(
  { name, url, headers, credentials, userKey }: Server,
  {
    vault,
    log,
    audit,
    publicUrl = "handleguard",
    ...runtime
  }: Runtime & { vault: Vault; log: Log; audit?: AuditTrail; publicUrl?: string },
): Credentials {
  const fixed = fixedCredentials(headers);
  const base = userKey?.header
    ? combined(fixed, keyCredentials(new UserKeys(vault, name), userKey.header, userKey.scheme))
    : fixed;
  if (!credentials) return base;

  if (credentials.type === "oauth") {
    const server = { name, url: [url ?? []].flat(), headers, credentials };
    return combined(
      base,
      accountCredentials(new Accounts(server, { vault, log, audit }, `${publicUrl}/console`)),
    );
  }
  const address = [url ?? []].flat()[0] ?? name;
  const source =
    credentials.type === "assertion"
      ? assertionCredentials({ audience: address, ...credentials, issuer: publicUrl }, vault, runtime.now)
      : grantCredentials({ name, url: address }, credentials, { log, ...runtime });
  return combined(base, source);
}

function combined(base: Credentials, source: Credentials): Credentials {
  return {
    ...source,
    perUser: base.perUser || source.perUser,
    headers: async (caller) => ({ ...(await base.headers(caller)), ...(await source.headers(caller)) }),
  };
}

function keyCredentials(keys: UserKeys, header: string, scheme = ""): Credentials {
  return {
    perUser: true,
    headers: async ({ principal }) => {
      const key = (await keys.find(principal)) ?? keys.refuseMissing();
      // Earlier releases stored a key as it was pasted.
      return { [header.toLowerCase()]: `${scheme} ${withoutScheme(key, scheme)}`.trimStart() };
    },
    refused: async () => false,
  };
}

export function fixedCredentials(headers?: Readonly<Record<string, string>>): Credentials {
  // The first use of `Headers` loads all of `fetch`.
  const fixed = Object.keys(headers ?? {}).length > 0 ? Object.fromEntries(new Headers(headers)) : {};
  return { perUser: false, headers: async () => ({ ...fixed }), refused: async () => false };
}
