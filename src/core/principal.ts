/** What the issuer calls a person. Many let people choose these, so they are only shown, and never decide anything. */
export interface Names {
  name?: string;
  email?: string;
}

/** Who is calling, as verified: never the token's bytes, a client id alone, or anything in a request. */
export interface Principal extends Names {
  /** With `subject`, the whole identity. */
  issuer: string;
  subject: string;
  scopes: readonly string[];
  groups: readonly string[];
  roles?: readonly string[];
}

/** The user who runs this process: the principal over stdio. The state folder is what tells users apart. */
export const LOCAL_USER: Principal = {
  issuer: "handleguard:local",
  subject: "local",
  scopes: [],
  groups: [],
};

/** Everyone, where authentication is switched off. Nothing then keeps one caller's handles from another. */
export const ANONYMOUS: Principal = {
  issuer: "handleguard:anonymous",
  subject: "anonymous",
  scopes: [],
  groups: [],
};

/** The issuer of service accounts: CI jobs and bots with a token from `handleguard token --service-account`. */
export const SERVICE_ISSUER = "handleguard:service";

/** The prefix keeps it apart from a user of the same name wherever only the subject is shown or sent. */
export function serviceSubject(name: string): string {
  return `service:${name.normalize()}`;
}

const keys = new WeakMap<Principal, string>();

/** A key for maps in memory. The store knows a principal only by `ownerOf`. */
export function keyOf(principal: Principal): string {
  let key = keys.get(principal);
  if (!key) {
    key = JSON.stringify([principal.issuer, principal.subject]);
    keys.set(principal, key);
  }
  return key;
}
