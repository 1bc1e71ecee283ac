import { inert } from "../../../core/inert.js";
import { messageOf } from "../../../core/log.js";
import type { Principal } from "../../../core/principal.js";
import { Refusal } from "../../../core/refusal.js";
import type { Credentials, Requester } from "../credentials.js";
import { isDueForRefresh } from "../oauth/session.js";
import type { Save } from "../oauth/shared-record.js";
import type { Account, Accounts } from "./accounts.js";

/** The SDK's client is slow to load, and most calls find a good token in the store. */
const flows = () => import("../oauth/sign-in.js");

/** Sends each user's own token. Where a person must sign in first, it rejects with the refusal that has their link. */
export function accountCredentials(accounts: Accounts): Credentials {
  const { name, server, state } = accounts;
  /** Which token each request carried: its refusal says nothing about a newer one. */
  const sent = new WeakMap<Requester, string>();
  const retried = new WeakSet<Requester>();

  function usableBy(caller: Requester, account: Account | undefined): Account {
    if (account && accounts.isUsable(account.id) && account.id === (caller.account ?? account.id))
      return account;
    throw accounts.refusal(caller.principal);
  }

  /** Forgets an account whose session the issuer has ended. */
  async function refresh(principal: Principal, account: Account, save: Save<Account>) {
    const renewed = await (await flows()).refresh(server, account).catch((error) => {
      const about = { server: name, user: principal.subject, cause: inert(messageOf(error), 300) };
      state.log.error(about, "A user's token could not be refreshed.");
      throw new Error(`handleguard could not renew the user's token for ${name}. Try again shortly.`);
    });
    await save(renewed);
    if (!renewed) accounts.record("account.disconnected", principal, "the issuer has ended it");
    return renewed;
  }

  async function current(caller: Requester): Promise<Account> {
    const stored = accounts.stored(caller.principal);
    const account = usableBy(caller, await stored.read());
    if (!isDueForRefresh(account)) return account;
    try {
      return await stored.exclusively(async (found, save) => {
        const latest = usableBy(caller, found);
        return isDueForRefresh(latest)
          ? usableBy(caller, await refresh(caller.principal, latest, save))
          : latest;
      });
    } catch (error) {
      if (error instanceof Refusal) throw error;
      // The issuer is down, and the token may have some time left.
      return account;
    }
  }

  return {
    perUser: true,
    accounts,

    async headers(caller) {
      const token = (await current(caller)).tokens.access_token;
      sent.set(caller, token);
      return { authorization: `Bearer ${token}` };
    },

    async refused(caller, response) {
      const { principal } = caller;
      const { wantedAfter } = await flows();
      return accounts.stored(principal).exclusively(async (found, save) => {
        const account = usableBy(caller, found);
        if (account.tokens.access_token !== sent.get(caller)) return true;
        const wanted = wantedAfter(response, account);
        if (!wanted) return false;
        if (response.status === 403) {
          await save({ ...account, stepUp: wanted.scope });
          throw accounts.refusal(principal, "needs more access to the user's account");
        }
        // The account is kept, since a server in trouble may refuse everyone's tokens for a while.
        if (retried.has(caller) || !account.tokens.refresh_token)
          throw accounts.refusal(principal, "no longer accepts the user's sign-in");
        retried.add(caller);
        await refresh(principal, account, save);
        return true;
      });
    },
  };
}
