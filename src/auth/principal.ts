/** Who is calling, as verified: never the token's bytes, a client id alone, or anything in a request. */
export interface Principal {
  /** With `subject`, the whole identity. */
  issuer: string;
  subject: string;
  scopes: readonly string[];
  /** Groups and roles. */
  groups: readonly string[];
}

/** The user who runs this process: the principal over stdio. The state folder is what tells users apart. */
export const LOCAL_USER: Principal = {
  issuer: "handleguard:local",
  subject: "local",
  scopes: [],
  groups: [],
};
