import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createLocalJWKSet, type JWK, type JWTHeaderParameters, jwtVerify, SignJWT } from "jose";
import Provider, { type Configuration, errors, type KoaContextWithOIDC } from "oidc-provider";

const TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";

/** A confidential client that may introspect, exchange, and use client credentials. */
export const GATEWAY_CLIENT = { clientId: "gateway", clientSecret: "s3cret: with+odd/characters%" };
export const CONFIDENTIAL_CLIENT = { clientId: "confidential", clientSecret: "its-s3cret" };
/** A public client for a native application, as `wrap --client-id` would name. */
export const NATIVE_CLIENT_ID = "native";
/** What clients may ask for when they sign in. `token` gives any scope. */
const SCOPES = ["read", "write", "admin"];

export interface TokenRequest {
  user: string;
  audience: string;
  scopes?: string[];
  format?: "jwt" | "opaque";
  /** More claims, such as `groups`. */
  claims?: Record<string, unknown>;
  ttlSeconds?: number;
}

export type TestIssuer = Awaited<ReturnType<typeof startIssuer>>;

/**
 * A real OpenID provider on loopback. `path` ends its name, as in `/` or `/realms/acme`. Whoever opens
 * its sign-in page is `signInAs` and consents to everything, with `showsPage` by a button.
 * `more` adds clients and features.
 */
export async function startIssuer({
  path = "",
  signInAs = "alice",
  accessTokenSeconds = 3600,
  showsPage = false,
  more = {} as Configuration,
} = {}) {
  const mount = path.replace(/\/$/, "");
  /** Paths, and for the token endpoint `grant:<type>` or `grant failed:<type>`. */
  const requests: string[] = [];
  const extraClaims = new WeakMap<object, Record<string, unknown>>();
  let keys = [newKey()];
  let down = false;

  const server = createServer((request, response) => {
    const { url = "" } = request;
    requests.push(url);
    if (down) return void request.socket.destroy();
    if (!url.startsWith(`${mount}/`)) return void response.writeHead(404).end();
    Object.assign(request, { originalUrl: url, url: url.slice(mount.length) });
    if (!request.url?.startsWith("/interaction/")) void handle(request, response);
    else if (!showsPage || request.method === "POST") void consent(request, response);
    else
      response
        .setHeader("content-type", "text/html")
        .end('<form method="post"><button>Consent</button></form>');
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;

  let provider = createProvider();
  let handle = provider.callback();

  function createProvider() {
    const created = new Provider(url, {
      ...more,
      jwks: { keys },
      cookies: { keys: [randomUUID()] },
      scopes: ["openid", "offline_access", ...SCOPES],
      clients: [
        ...(more.clients ?? []),
        {
          client_id: GATEWAY_CLIENT.clientId,
          client_secret: GATEWAY_CLIENT.clientSecret,
          grant_types: ["client_credentials", TOKEN_EXCHANGE],
          response_types: [],
        },
        {
          client_id: CONFIDENTIAL_CLIENT.clientId,
          client_secret: CONFIDENTIAL_CLIENT.clientSecret,
          application_type: "native",
          grant_types: ["authorization_code", "refresh_token"],
          redirect_uris: ["http://127.0.0.1/callback"],
        },
        {
          client_id: NATIVE_CLIENT_ID,
          application_type: "native",
          token_endpoint_auth_method: "none",
          grant_types: ["authorization_code", "refresh_token"],
          redirect_uris: ["http://127.0.0.1/callback"],
        },
      ],
      clientDefaults: { id_token_signed_response_alg: "RS256" },
      findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
      extraTokenClaims: (_, token) => extraClaims.get(token),
      issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
      // A refresh token works once, and using it again revokes the grant.
      rotateRefreshToken: true,
      expiresWithSession: () => false,
      interactions: { url: (_, { uid }) => `${mount}/interaction/${uid}` },
      renderError: (context, out) => {
        context.body = out;
      },
      ttl: {
        AccessToken: accessTokenSeconds,
        ClientCredentials: accessTokenSeconds,
        ...Object.fromEntries(
          ["Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((n) => [n, 3600]),
        ),
      },
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        registration: { enabled: true },
        introspection: { enabled: true, allowedPolicy: () => true },
        resourceIndicators: {
          enabled: true,
          useGrantedResource: () => true,
          getResourceServerInfo: (_, audience) => ({
            audience,
            scope: SCOPES.join(" "),
            accessTokenFormat: "jwt",
          }),
        },
        ...(more.features as object),
      },
    });
    const parameters = ["subject_token", "subject_token_type", "audience", "resource", "scope"];
    created.registerGrantType(TOKEN_EXCHANGE, exchange, parameters);
    created.on("grant.success", ({ oidc }) => requests.push(`grant:${oidc.params?.grant_type}`));
    created.on("grant.error", ({ oidc }) => requests.push(`grant failed:${oidc.params?.grant_type}`));
    return created;
  }

  async function clientOf(id: string) {
    const client = await provider.Client.find(id);
    if (!client) throw new Error(`No client ${id}.`);
    return client;
  }

  async function token({
    user,
    audience,
    scopes = [],
    format = "jwt",
    claims = {},
    ttlSeconds,
  }: TokenRequest) {
    const scope = scopes.join(" ");
    const grant = new provider.Grant({ accountId: user, clientId: NATIVE_CLIENT_ID });
    grant.addResourceScope(audience, scope);
    const accessToken = new provider.AccessToken({
      accountId: user,
      client: await clientOf(NATIVE_CLIENT_ID),
      grantId: await grant.save(),
      gty: "authorization_code",
      scope,
      expiresIn: ttlSeconds,
      resourceServer: new provider.ResourceServer(audience, { audience, scope, accessTokenFormat: format }),
    });
    extraClaims.set(accessToken, claims);
    return accessToken.save();
  }

  /** oidc-provider leaves RFC 8693 to a handler like this one. */
  async function exchange(context: KoaContextWithOIDC) {
    const {
      subject_token = "",
      audience,
      resource = "",
      scope,
    } = context.oidc.params as Record<string, string>;
    const { payload } = await jwtVerify(subject_token, publicKeys(), { issuer: url }).catch(() => {
      throw new errors.InvalidGrant("subject_token");
    });
    const request = { user: String(payload.sub), audience: audience ?? resource, scopes: scope?.split(" ") };
    context.body = {
      access_token: await token(request),
      issued_token_type: "urn:ietf:params:oauth:token-type:access_token",
      token_type: "Bearer",
      expires_in: accessTokenSeconds,
    };
  }

  async function consent(...exchange: Parameters<Provider["interactionDetails"]>) {
    const { params } = await provider.interactionDetails(...exchange);
    const grant = new provider.Grant({ accountId: signInAs, clientId: String(params.client_id) });
    const scope = String(params.scope ?? "");
    grant.addOIDCScope(scope);
    if (params.resource) grant.addResourceScope(String(params.resource), scope);
    const result = { login: { accountId: signInAs }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(...exchange, result);
  }

  const publicKeys = () =>
    createLocalJWKSet({ keys: keys.map(({ kty, n, e, kid }) => ({ kty, n, e, kid })) });

  return {
    url,
    requests,
    token,

    /** The ID token that the native client would get for `user`. */
    async idToken(user: string, nonce?: string) {
      const idToken = new provider.IdToken({ sub: user }, { client: await clientOf(NATIVE_CLIENT_ID) });
      Object.assign(idToken, { scope: "openid" }).set("nonce", nonce);
      return idToken.issue({ use: "idtoken" });
    },

    /** Signs any claims with the issuer's key, for tokens shaped as other products shape them. */
    sign(claims: Record<string, unknown>, header: Partial<JWTHeaderParameters> = {}) {
      const [key] = keys as [JWK];
      return new SignJWT({ iss: url, exp: Math.floor(Date.now() / 1000) + 3600, ...claims })
        .setProtectedHeader({ alg: "RS256", kid: key.kid, typ: "JWT", ...header })
        .sign({ ...key });
    },

    /** Revokes an opaque access token. */
    async revoke(value: string) {
      await (await provider.AccessToken.find(value))?.destroy();
    },

    /** Signs with a new key from now on. */
    rotateKeys({ keepOld }: { keepOld: boolean }) {
      keys = [newKey(), ...(keepOld ? keys : [])];
      provider = createProvider();
      handle = provider.callback();
    },

    signInAs(user: string) {
      signInAs = user;
    },

    /** While it is down, it drops every connection. */
    setDown(value: boolean) {
      down = value;
    },

    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

function newKey(): JWK {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return { ...privateKey.export({ format: "jwk" }), kid: randomUUID() };
}
