// Connecting and disconnecting an account, as the console does it. Each step may run on another replica.
import { computeScopeUnion, isStrictScopeSuperset } from "@modelcontextprotocol/client";
import { MINUTE, SECOND } from "../../../core/duration.js";
import { inert } from "../../../core/inert.js";
import { randomId } from "../../../core/keys/random.js";
import { messageOf } from "../../../core/log.js";
import type { Principal } from "../../../core/principal.js";
import { ownerOf } from "../../../handles/binding.js";
import { update } from "../../../store/commit.js";
import {
  type Authorization,
  authorize,
  challengeOf,
  clientMetadataFor,
  discoverIssuer,
} from "../oauth/authorize.js";
import type { OAuthSession } from "../oauth/session.js";
import { SharedRecord } from "../oauth/shared-record.js";
import { redeem, revoke } from "../oauth/tokens.js";
import type { Accounts } from "./accounts.js";

const SIGN_IN_MS = 10 * MINUTE;
/** An issuer that has forgotten a client never sends the browser back. A second try then registers anew, this seldom. */
const REGISTER_AGAIN_MS = 10 * MINUTE;

/** A person at the console. `browser` is a secret of their console session. */
export interface Connector {
  principal: Principal;
  browser: string;
}

/** A user has at most one for each server. */
interface PendingConnection extends Connector {
  stateHash: string;
  accountId: string;
  authorization: Authorization;
}

/** The gateway's client at a server's issuer, for all users and replicas. */
interface Registration {
  client: OAuthSession["client"];
  /** Issuers refuse a scope that the client was not registered for. */
  scope?: string;
  at: number;
}

type GatewayClient = Pick<Accounts, "name" | "server" | "consoleUrl">;

/** Each server has its own, so that one issuer's answer cannot pass for another's. */
const redirectUrlOf = ({ consoleUrl, name }: GatewayClient) => `${consoleUrl}/accounts/${name}/callback`;

/** Undefined where the gateway has none: its address, which is the client's id, must be https. */
export function metadataDocumentOf(accounts: GatewayClient) {
  const { consoleUrl, name, server } = accounts;
  if (!consoleUrl.startsWith("https:") || server.clientId || server.metadataDocument === false)
    return undefined;
  return {
    client_id: `${consoleUrl}/accounts/${name}/client.json`,
    ...clientMetadataFor(redirectUrlOf(accounts)),
  };
}

/** Rejects if nobody could begin to connect. It registers nothing. */
export async function checkConnectable(client: GatewayClient): Promise<void> {
  checkClient(client, await discoverIssuer(client.server, await challengeOf(client.server)));
}

/** The issuer's page, for this browser to open. */
export async function beginConnecting(accounts: Accounts, { principal, browser }: Connector): Promise<URL> {
  const { server, name } = accounts;
  const { vault } = accounts.state;
  const slot = vault.hash("pending connection", ownerOf(vault, principal), name);
  const key = pendingKey(slot);
  const state = `${slot}-${randomId()}`;
  const [isSecondTry] = (await vault.transact({ read: [key] })).values;

  const account = await accounts.stored(principal).read();
  const earlier = account && accounts.isUsable(account.id) ? (account.stepUp ?? account.scope) : undefined;
  const challenge = await challengeOf(server);
  const discovery = await discoverIssuer(server, challenge);
  const first =
    server.scopes?.join(" ") ?? challenge.scope ?? discovery.resourceMetadata?.scopes_supported?.join(" ");
  const scope = computeScopeUnion(first, earlier);
  const redirectUrl = redirectUrlOf(accounts);
  const request = {
    ...challenge,
    scope,
    state,
    redirectUrl,
    clientMetadataUrl: metadataDocumentOf(accounts)?.client_id,
  };

  const about = [
    server.url,
    redirectUrl,
    server.clientId ?? request.clientMetadataUrl ?? "",
    server.issuer ?? "",
  ];
  const registrations = new SharedRecord<Registration>(
    vault,
    `account-client/${vault.hash("client", ...about)}`,
  );
  const { page, authorization } = await registrations.exclusively(async (known, save) => {
    checkClient(accounts, discovery, known);
    const reused = known && isStillGood(known, scope, !!isSecondTry) ? known.client : undefined;
    const begun = await authorize(server, discovery, { ...request, client: reused });
    const { client, scope: registered } = begun.authorization;
    if (client !== reused) await save({ client, scope: registered, at: Date.now() });
    return begun;
  });

  const stateHash = vault.hashOnce(state);
  const pending: PendingConnection = {
    principal,
    browser,
    stateHash,
    accountId: accounts.newId(),
    authorization,
  };
  await vault.transact({ write: [{ key, value: vault.seal(`${key}/${name}`, pending), ttlMs: SIGN_IN_MS }] });
  return page;
}

/**
 * Takes the issuer's answer. False if it is not the one that this browser's own sign-in waits for. Whoever brings a
 * `state` spends it, so a code that someone was tricked into fetching is of no use afterwards.
 */
export async function finishConnecting(
  accounts: Accounts,
  connector: Connector | undefined,
  answer: URLSearchParams,
): Promise<boolean> {
  const { vault } = accounts.state;
  const state = answer.get("state") ?? "";
  const slot = /^(\w{32})-/.exec(state)?.[1];
  if (!slot) return false;
  const key = pendingKey(slot);
  const pending = await update(vault, [key], (tx) => {
    const found = vault.tryUnseal<PendingConnection>(`${key}/${accounts.name}`, tx.get(key) ?? "");
    if (found?.stateHash !== vault.hashOnce(state)) return undefined;
    tx.set(key, null);
    return found;
  });
  if (!pending || pending.browser !== connector?.browser || !accounts.isUsable(pending.accountId))
    return false;

  const { principal, authorization, accountId: id } = pending;
  const { issuer, subject } = principal;
  const session = await redeem(accounts.server, authorization, answer);
  // The tokens that it replaces are not revoked: at many issuers they belong to the same grant as the new ones.
  await accounts
    .stored(principal)
    .exclusively((_old, save) =>
      save({ ...session, id, principal: { issuer, subject }, connectedAt: Date.now() }),
    );
  accounts.record("account.connected", principal, session.tokens.scope ?? session.scope);
  return true;
}

/**
 * Forgets the account, and then asks the issuer to revoke its tokens. Undefined if there was none. `where` is for the
 * audit trail, if it was not the user's own doing.
 */
export async function disconnect(
  accounts: Accounts,
  principal: Principal,
  where?: string,
): Promise<{ revoked: boolean } | undefined> {
  const { server, name, state } = accounts;
  const account = await accounts.stored(principal).exclusively(async (found, save) => {
    await save(undefined);
    return found;
  });
  if (!account) return undefined;
  // The configured secret may be that of another client by now.
  const client = accounts.isUsable(account.id) ? server : { url: server.url };
  const revoked = await revoke(client, account).catch((error) => {
    state.log.warn(
      { server: name, cause: inert(messageOf(error), 300) },
      "A user's token could not be revoked.",
    );
    return false;
  });
  const outcome = revoked ? "revoked at the issuer" : "not revoked at the issuer";
  accounts.record("account.disconnected", principal, where ? `${where}; ${outcome}` : outcome);
  return { revoked };
}

function pendingKey(slot: string): string {
  return `account-pending/${slot}`;
}

/** Throws, with advice for the operator, if the gateway has no client that it may use at this issuer. */
function checkClient(
  accounts: GatewayClient,
  discovery: OAuthSession["discovery"],
  known?: Registration,
): void {
  const metadata = discovery.authorizationServerMetadata;
  if (!metadata)
    throw new Error("No issuer with OAuth metadata was found for the server. Set credentials.issuer.");
  const { issuer } = metadata;
  if (accounts.server.clientId) {
    // The server names its issuer, and must not be able to have the client's secret sent to another.
    if (!known || known.client.issuer === issuer) return;
    throw new Error(
      `The server now names the issuer ${issuer}, and the client is from ${known.client.issuer}. If that is right, set credentials.issuer.`,
    );
  }
  const takesDocument = metadata.client_id_metadata_document_supported && metadataDocumentOf(accounts);
  if (metadata.registration_endpoint || takesDocument) return;
  throw new Error(
    `${issuer} does not let handleguard register. Register a client there with the redirect URI ${redirectUrlOf(accounts)}, and set credentials.clientId.`,
  );
}

function isStillGood(
  { client, scope, at }: Registration,
  wanted: string | undefined,
  isSecondTry: boolean,
): boolean {
  // Zero means never.
  const expiresAt = (client.client_secret_expires_at || Infinity) * SECOND;
  const mayBeForgotten = isSecondTry && Date.now() - at > REGISTER_AGAIN_MS;
  return expiresAt > Date.now() + SIGN_IN_MS && !mayBeForgotten && !isStrictScopeSuperset(wanted, scope);
}
