// The tokens that handleguard itself issues. Each kind works only where that kind is asked for.
import { LRUCache } from "lru-cache";
import { randomId } from "../../core/keys/random.js";
import { type Principal, SERVICE_ISSUER, serviceSubject } from "../../core/principal.js";
import type { Vault } from "../../store/vault.js";
import type { AllowRule } from "./access.js";
import { invalidToken } from "./auth-error.js";

export const PERSONAL_ISSUER = "handleguard:token";

const PREFIX = "token/";
/** They let secret scanners, and people, recognise a token. Its hash covers them, so its kind cannot be changed. */
const TOKEN_PREFIXES = { personal: "hgt_", service: "hgs_", approvals: "hga_" };
const KINDS = Object.keys(TOKEN_PREFIXES) as TokenKind[];
const TOKEN = /^hg[a-z]_[\da-f]{64}$/;
const ID_LENGTH = 12;

/** A person's or a service account's for MCP, or a bot's for the approvals API. */
export type TokenKind = keyof typeof TOKEN_PREFIXES;

/** Whose held calls a token for the approvals API may see and answer. */
export interface Mandate {
  /** The issuer of the people on whose word it answers. */
  issuer: string;
  callers: readonly AllowRule[];
}

export interface TokenOptions {
  ttlMs: number;
  /** Default: personal. */
  kind?: TokenKind;
  mandate?: Mandate;
  /** Where the token works. Default: at every server. */
  servers?: readonly string[];
  scopes?: readonly string[];
  groups?: readonly string[];
}

/** What is kept of a token. Times are epoch milliseconds. */
export interface TokenEntry {
  /** Names the token, and cannot stand in for it. */
  id: string;
  /** Absent for a personal token. */
  kind?: TokenKind;
  mandate?: Mandate;
  user: string;
  issuedAt: number;
  expiresAt: number;
  servers?: readonly string[];
  scopes: readonly string[];
  groups: readonly string[];
}

/** The token is in the answer and nowhere else. */
export async function issueToken(
  vault: Vault,
  user: string,
  { ttlMs, kind, mandate, servers, scopes = [], groups = [] }: TokenOptions,
): Promise<{ token: string; id: string; expiresAt: number }> {
  if (userName(user) === "") throw new Error("A token needs the name of its user.");
  const token = TOKEN_PREFIXES[kind ?? "personal"] + randomId(32);
  const key = keyOf(vault, token);
  const id = key.slice(PREFIX.length, PREFIX.length + ID_LENGTH);
  const { now } = await vault.transact({});
  const expiresAt = now + ttlMs;
  const entry: TokenEntry = {
    id,
    kind,
    mandate,
    user: userName(user),
    issuedAt: now,
    expiresAt,
    servers,
    scopes,
    groups,
  };
  await vault.transact({ write: [{ key, value: vault.seal(key, entry), ttlMs }] });
  return { token, id, expiresAt };
}

/** The live tokens, oldest first. */
export async function listTokens(vault: Vault): Promise<TokenEntry[]> {
  return (await stored(vault)).map(({ entry }) => entry);
}

/** Revokes one token, given itself or its id, or all that have a name. Returns those that it revoked. */
export async function revokeTokens(vault: Vault, idOrUserOrToken: string): Promise<TokenEntry[]> {
  const wanted = userName(idOrUserOrToken);
  const wantedKey = keyOf(vault, wanted);
  const found = (await stored(vault)).filter(
    ({ key, entry }) => key === wantedKey || [entry.id, entry.user, holderOf(entry)].includes(wanted),
  );
  await vault.transact({ write: found.map(({ key }) => ({ key, value: null })) });
  return found.map(({ entry }) => entry);
}

/** A record never changes, so hashing its token and opening it need doing only once. */
const opened = new LRUCache<string, { vault: Vault; key: string; entry: TokenEntry }>({ max: 10_000 });

/** Undefined if it does not look like one of handleguard's own. */
export function tokenKindOf(token: string): TokenKind | undefined {
  return TOKEN.test(token) ? KINDS.find((kind) => token.startsWith(TOKEN_PREFIXES[kind])) : undefined;
}

/** The name that the token's calls have in the audit trail. */
export function holderOf({ kind, user }: Pick<TokenEntry, "kind" | "user">): string {
  return kind === "service" ? serviceSubject(user) : user;
}

/** Asks the store every time, so that a revoked token fails at once in every process. */
export async function findToken(vault: Vault, token: string): Promise<TokenEntry | undefined> {
  const cached = opened.get(token);
  const known = cached?.vault === vault ? cached : undefined;
  const key = known?.key ?? keyOf(vault, token);
  const [sealed] = (await vault.transact({ read: [key] })).values;
  if (!sealed) return undefined;
  const entry = known?.entry ?? vault.unseal<TokenEntry>(key, sealed);
  if (!known) opened.set(token, { vault, key, entry });
  return entry;
}

/** Verifies a personal or a service account's token for one server. */
export async function verifyPersonalToken(vault: Vault, token: string, server: string): Promise<Principal> {
  const { principal, entry } = await verifyOwnToken(vault, token);
  if (!entry.servers || entry.servers.includes(server)) return principal;
  const reason = `${tokenKindOf(token)} token ${entry.id} is for other servers`;
  throw invalidToken(reason, "The token was not issued for this server.");
}

/** The same, whichever servers the token is limited to. */
export async function verifyOwnToken(vault: Vault, token: string) {
  const advice =
    "The token is unknown, expired or revoked. Ask the operator for one from `handleguard token`.";
  const kind = tokenKindOf(token);
  if (!kind) throw invalidToken("not a personal token, and no issuer is configured", advice);
  if (kind === "approvals")
    throw invalidToken("token is for the approvals API", "This token is for the approvals API, not for MCP.");
  const entry = await findToken(vault, token);
  if (!entry) throw invalidToken(`${kind} token is unknown, expired or revoked`, advice);

  const { scopes, groups } = entry;
  const issuer = kind === "service" ? SERVICE_ISSUER : PERSONAL_ISSUER;
  const principal: Principal = { issuer, subject: holderOf(entry), scopes, groups };
  return { principal, entry };
}

async function stored(vault: Vault) {
  const found = [];
  for await (const { key, value } of vault.scan(PREFIX)) {
    found.push({ key, entry: vault.unseal<TokenEntry>(key, value) });
  }
  return found.sort((a, b) => a.entry.issuedAt - b.entry.issuedAt);
}

function keyOf(vault: Vault, token: string): string {
  return PREFIX + vault.hash("token", token);
}

export function userName(typed: string): string {
  return typed.trim().normalize();
}
