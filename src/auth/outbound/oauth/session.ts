import type {
  OAuthDiscoveryState,
  OAuthTokens,
  StoredOAuthClientInformation,
} from "@modelcontextprotocol/client";
import { SECOND } from "../../../core/duration.js";
import type { Vault } from "../../../store/vault.js";
import { SharedRecord } from "./shared-record.js";

/** A server that wants OAuth, and what the configuration says of the client. */
export interface HostedServer {
  url: string;
  /** Of a client that was registered by hand. */
  clientId?: string;
  clientSecret?: string;
  authMethod?: "basic" | "post";
  /** In place of the one that the server names. */
  issuer?: string;
  /** In place of those that the server names. */
  scopes?: readonly string[];
  headers?: Readonly<Record<string, string>>;
}

/** What one sign-in to one server leaves behind. */
export interface OAuthSession {
  discovery: OAuthDiscoveryState;
  /** Without a configured secret, so that a new one counts at once. */
  client: StoredOAuthClientInformation;
  /** What was asked for, which a step-up must ask for again. */
  scope?: string;
  tokens: OAuthTokens;
  /** When to refresh, in epoch milliseconds: shortly before the access token expires. */
  renewAt?: number;
}

export function withTokens<S extends Omit<OAuthSession, "tokens">>(session: S, tokens: OAuthTokens) {
  const lifetime = (tokens.expires_in ?? 0) * SECOND;
  const renewAt = lifetime > 0 ? Date.now() + lifetime - Math.min(lifetime / 2, 30 * SECOND) : undefined;
  return { ...session, tokens, renewAt };
}

export function isDueForRefresh(session: OAuthSession | undefined): boolean {
  return session?.tokens.refresh_token !== undefined && (session.renewAt ?? Infinity) <= Date.now();
}

/** The local user's session, where every process that wraps the same URL finds it. */
export class StoredSession extends SharedRecord<OAuthSession> {
  constructor(vault: Vault, url: string, clientId = "") {
    super(vault, `oauth/${vault.hash("oauth", new URL(url).href, clientId)}`);
  }
}
