import { decodeJwt } from "jose/jwt/decode";
import { LRUCache } from "lru-cache";
import { MINUTE, SECOND } from "../../core/duration.js";
import { inert } from "../../core/inert.js";
import { type Log, messageOf, silentLog } from "../../core/log.js";
import type { Principal } from "../../core/principal.js";
import { AuthError, EXPIRED, invalidToken, issuerUnavailable } from "./auth-error.js";
import {
  type ClaimSettings,
  type Claims,
  isFromIssuer,
  lastingIdOf,
  principalOf,
  stringsAt,
  wrongKind,
} from "./claims.js";
import { type ClientSettings, IssuerClient, isSecureUrl, type Runtime } from "./issuer-client.js";
import { SigningKeys } from "./signing-keys.js";

const MAX_TOKEN_LENGTH = 16_384;
/** In characters of token: about 8,000 usual JWTs. */
const CACHE_SIZE = 8_000_000;
/** How long a revoked opaque token can go on working. */
const INTROSPECTION_MS = 30 * SECOND;

export interface IssuerSettings extends ClaimSettings {
  /** Accepted in place of the resource's URL, at resources with no audience of their own. */
  audience?: readonly string[];
  /** Default `aud`. */
  audienceClaim?: string;
  /** Lets this issuer be asked about tokens that are not JWTs. */
  introspection?: ClientSettings;
}

/** What a token must have been issued for: one of `audience`, or else `url`. */
export interface Audience {
  url: string;
  audience?: readonly string[];
  /** The servers behind it. A token for the configured audience of one of them is accepted too. */
  members?: readonly Pick<Audience, "audience">[];
}

export interface VerifiedToken {
  principal: Principal;
  /** Set where the subject is a login, which may come to be another user's. */
  lastingId?: string;
  /** The application that the user signed in with, if the token says. */
  clientId?: string;
  /** Epoch milliseconds. Only an opaque token can be without. */
  expiresAt?: number;
  /** Set for a resource with members: whether the token was issued for this one. */
  isFor?(member: Pick<Audience, "audience">): boolean;
}

export interface IssuerVerifier {
  /** Throws `AuthError`, without a challenge: 401 for a bad token, 503 when its issuer cannot be asked. */
  verify(token: string, resource: Audience): Promise<VerifiedToken>;
}

/** A token that is known to be the issuer's, whatever it was issued for. */
interface Genuine {
  token: VerifiedToken;
  settings: IssuerSettings;
  audiences: string[];
  holds(): boolean;
}

/** Verifies JWTs with their issuer's published keys, and opaque tokens by introspection. */
export function createIssuerVerifier(
  issuers: readonly IssuerSettings[],
  { fetch, now = Date.now, log = silentLog }: Runtime & { log?: Log } = {},
): IssuerVerifier {
  const warn = throttled(log, now);
  const trusted = issuers.map((settings) => {
    const { issuer } = settings;
    if (!isSecureUrl(issuer))
      throw new Error(`The issuer ${issuer} must use https, unless it is on loopback.`);
    const client = new IssuerClient(issuer, { fetch, now });
    return { settings, client, keys: new SigningKeys(client, now, (error) => warn(messageOf(error))) };
  });
  const known = new LRUCache<string, Genuine>({
    maxSize: CACHE_SIZE,
    sizeCalculation: (_, token) => Math.max(token.length, 500),
  });

  async function verifyJwt(token: string, claimedIssuer: unknown): Promise<Genuine> {
    const source = trusted.find(({ settings }) => isFromIssuer(claimedIssuer, settings.issuer));
    if (!source) {
      const reason = `token is from ${inert(JSON.stringify(claimedIssuer ?? null), 200)}`;
      const names = issuers.map(({ issuer }) => `"${issuer}"`).join(", ");
      warn(`A ${reason}, which is not exactly a configured issuer (${names}).`, "unknown issuer");
      throw invalidToken(`${reason}, not a configured issuer`);
    }
    const { payload, protectedHeader, holds } = await source.keys.verify(token);
    return genuine(payload, source.settings, holds, protectedHeader.typ);
  }

  async function introspect(token: string): Promise<Genuine> {
    // Only one issuer is ever asked: trying each in turn would show one issuer another's tokens.
    const source = trusted.find(({ settings }) => settings.introspection);
    if (!source?.settings.introspection) {
      warn("A token is not a JWT. Have the issuer make JWTs for this audience, or set auth.introspection.");
      throw invalidToken("token is not a JWT, and introspection is not configured");
    }
    const { settings, client } = source;
    const fields = { token, token_type_hint: "access_token" };
    const until = now() + INTROSPECTION_MS;
    const claims = await client.post("introspection_endpoint", source.settings.introspection, fields);
    if (claims.active !== true) throw invalidToken("issuer says that the token is not active");
    if (!isFromIssuer(claims.iss ?? settings.issuer, settings.issuer))
      throw invalidToken("token is from another issuer");
    return genuine(claims, settings, () => now() < until);
  }

  async function establish(token: string): Promise<Genuine> {
    if (token.length > MAX_TOKEN_LENGTH) throw invalidToken("token is too long");
    try {
      const unverified = peek(token);
      const found = await (unverified ? verifyJwt(token, unverified.iss) : introspect(token));
      known.set(token, found);
      return found;
    } catch (error) {
      if (error instanceof AuthError) throw error;
      warn(messageOf(error));
      throw issuerUnavailable(messageOf(error));
    }
  }

  return {
    async verify(token, resource) {
      const cached = known.get(token);
      const found = cached?.holds() ? cached : await establish(token);
      if ((found.token.expiresAt ?? Infinity) <= now()) throw invalidToken("token expired", EXPIRED);

      const expected = resource.audience ?? found.settings.audience ?? [resource.url];
      const isFor = ({ audience = expected }: Pick<Audience, "audience">) =>
        found.audiences.some((own) => audience.includes(own));
      const { members } = resource;
      if (isFor({}) || members?.some(isFor)) return members ? { ...found.token, isFor } : found.token;
      const got = found.audiences.length > 0 ? inert(JSON.stringify(found.audiences), 300) : "no audience";
      const reason = `token is for ${got}, not ${JSON.stringify(expected)}`;
      warn(
        `A ${reason}. Have the issuer add that audience (in Keycloak, with an audience mapper). ` +
          "Or, if the token is meant for this server, set the server's `audience` to the value that it has.",
      );
      throw invalidToken(reason, "The access token was not issued for this server.");
    },
  };
}

function genuine(claims: Claims, settings: IssuerSettings, holds: () => boolean, type?: string): Genuine {
  const problem = wrongKind(claims, settings.issuer, type);
  if (problem) throw invalidToken(problem, "The token is not a bearer access token.");
  const token = {
    principal: principalOf(claims, settings),
    lastingId: lastingIdOf(claims, settings),
    clientId: stringsAt(claims, ["client_id", "azp", "appid", "cid"])[0],
    expiresAt: claims.exp === undefined ? undefined : (Number(claims.exp) || 0) * SECOND,
  };
  return { token, settings, holds, audiences: stringsAt(claims, [settings.audienceClaim ?? "aud"]) };
}

/** Nothing here is verified: it only chooses whose keys to try. */
function peek(token: string): Claims | undefined {
  try {
    return decodeJwt(token);
  } catch {
    return undefined;
  }
}

/** Advice for the operator, once a minute for each topic, so that bad tokens cannot flood the log. */
function throttled(log: Log, now: () => number) {
  const said = new LRUCache<string, number>({ max: 100 });
  return (message: string, topic = message) => {
    if (now() - (said.get(topic) ?? -Infinity) < MINUTE) return;
    said.set(topic, now());
    log.warn({}, message);
  };
}
