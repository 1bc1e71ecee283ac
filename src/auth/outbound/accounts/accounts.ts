import { MINUTE } from "../../../core/duration.js";
import { randomId } from "../../../core/keys/random.js";
import type { Log } from "../../../core/log.js";
import { type Principal, SERVICE_ISSUER } from "../../../core/principal.js";
import { Refusal } from "../../../core/refusal.js";
import { ownerOf } from "../../../handles/binding.js";
import type { AuditTrail } from "../../../store/audit.js";
import type { Write } from "../../../store/store.js";
import type { Vault } from "../../../store/vault.js";
import type { HostedServer, OAuthSession } from "../oauth/session.js";
import { SharedRecord } from "../oauth/shared-record.js";

export const ACCOUNT_PREFIX = "account/";
const LINK_MS = 30 * MINUTE;

export interface AccountSettings extends Omit<HostedServer, "url" | "headers"> {
  type: "oauth";
  /** False where the issuer cannot reach the gateway. */
  metadataDocument?: boolean;
}

export interface AccountServer {
  name: string;
  url: readonly string[];
  headers?: HostedServer["headers"];
  credentials: AccountSettings;
}

/** One user's sign-in at one server. */
export interface Account extends OAuthSession {
  /** New at each sign-in, since that may be as someone else. A refresh keeps it. */
  id: string;
  /** Whose it is, for the operator: its key holds only a hash. */
  principal: Pick<Principal, "issuer" | "subject">;
  connectedAt: number;
  /** The scopes that the next sign-in must ask for, after the server has wanted more. */
  stepUp?: string;
}

/** Its id is also under a key of its own, which is cheap to poll. */
class StoredAccount extends SharedRecord<Account> {
  get idKey(): string {
    return `${this.key}/id`;
  }

  protected override alongside(account: Account | undefined): Write[] {
    return [{ key: this.idKey, value: account?.id ?? null }];
  }
}

/** The accounts that users have connected at one hosted server. Each is sealed for its owner and that server. */
export class Accounts {
  readonly name: string;
  readonly server: HostedServer & AccountSettings;
  /** Stands for all that decides where tokens and the client's secret go. Each id starts with it. */
  readonly #destination: string;

  constructor(
    { name, url, headers, credentials }: AccountServer,
    readonly state: { vault: Vault; log: Log; audit?: AuditTrail },
    readonly consoleUrl: string,
  ) {
    this.name = name;
    this.server = { ...credentials, url: url[0] ?? "", headers };
    const { clientId = "", issuer = "" } = credentials;
    const urls = url.map((one) => new URL(one).href).sort();
    this.#destination = state.vault.hash("account destination", clientId, issuer, ...urls);
  }

  /** The console's page for this server. It is the same for everyone. */
  get page(): string {
    return `${this.consoleUrl}/accounts?server=${this.name}`;
  }

  stored(principal: Principal): StoredAccount {
    const { vault } = this.state;
    return new StoredAccount(vault, `${ACCOUNT_PREFIX}${ownerOf(vault, principal)}/${this.name}`);
  }

  newId(): string {
    return this.#destination + randomId(8);
  }

  /** False for an account that was connected while the configuration named another URL, client or issuer. */
  isUsable(id: string | null | undefined): id is string {
    return id?.startsWith(this.#destination) === true;
  }

  /** The id of each principal's account, where there is a usable one. */
  async idsOf(principals: readonly Principal[]): Promise<(string | undefined)[]> {
    const read = principals.map((principal) => this.stored(principal).idKey);
    const { values } = await this.state.vault.transact({ read });
    return values.map((id) => (this.isUsable(id) ? id : undefined));
  }

  /** It names nobody and grants nothing: whoever opens it must be signed in to the console as `principal`. */
  linkFor(principal: Principal): string {
    return `${this.page}&link=${this.#linkToken(principal, (Date.now() + LINK_MS).toString(36))}`;
  }

  /** What the `link` parameter of a link is to the principal who opens it. */
  judgeLink(principal: Principal, token: string): "valid" | "expired" | "foreign" {
    const [until = ""] = token.split("-");
    // Hashed again, so that the time of the comparison says nothing about the right token.
    const [given, right] = [token, this.#linkToken(principal, until)].map((one) =>
      this.state.vault.hashOnce(one),
    );
    if (given !== right) return "foreign";
    return Number.parseInt(until, 36) > Date.now() ? "valid" : "expired";
  }

  /** `need` continues a sentence that starts with the server's name. */
  refusal(principal: Principal, need = "needs the user's own account"): Refusal {
    if (principal.issuer === SERVICE_ISSUER) {
      const message = `${this.name} needs a person's own account, so a service account cannot use it.`;
      return new Refusal("policy_denied", message).because("service account");
    }
    const url = this.linkFor(principal);
    const message =
      `${this.name} ${need}, so this call was not run. Ask the user to open ${url} themselves and connect it. ` +
      "Once they say that they have, repeat the call.";
    return new Refusal("account_required", message, { server: this.name, url }).because(need);
  }

  record(event: "account.connected" | "account.disconnected", principal: Principal, reason?: string): void {
    const { vault, audit } = this.state;
    audit?.record({
      event,
      user: principal.subject,
      owner: ownerOf(vault, principal),
      server: this.name,
      reason,
    });
  }

  #linkToken(principal: Principal, until: string): string {
    const { vault } = this.state;
    return `${until}-${vault.hashOnce("account link", ownerOf(vault, principal), this.name, until)}`;
  }
}
