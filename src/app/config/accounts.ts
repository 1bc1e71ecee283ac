import { isSecureUrl } from "../../auth/inbound/issuer-client.js";
import type { ConfigPath } from "./problems.js";
import type { Config, ServerConfig } from "./schema.js";

/** Why users could not connect their own accounts to a server, or not safely. Paths start at the server. */
export function accountProblems(config: Config, { credentials, url = [], cache }: ServerConfig) {
  const problems: { path: ConfigPath; message: string }[] = [];
  if (credentials?.type !== "oauth") return problems;
  const complain = (message: string, ...path: ConfigPath) => problems.push({ path, message });
  const cannot = (why: string) => complain(`cannot be oauth ${why}`, "credentials", "type");

  if (!config.console.enabled)
    cannot("while `console.enabled` is false: users connect their accounts in the console");
  if (config.auth.dangerouslyAllowAnonymous)
    cannot("for anonymous callers, since one person's account would serve them all");
  if (!isSecureUrl(config.url ?? `http://${config.listen.host}`))
    cannot(
      "unless the top-level `url` is https:// or on this machine, since the issuer sends each user's code there",
    );
  for (const [index, address] of url.entries())
    if (!isSecureUrl(address))
      complain("must be https://, or users' tokens would travel in the clear", "url", index);
  if (credentials.clientSecret && !credentials.clientId)
    complain("needs `clientId` beside it", "credentials", "clientSecret");
  if (credentials.authMethod && !credentials.clientSecret)
    complain("needs `clientSecret` beside it", "credentials", "authMethod");
  if (credentials.metadataDocument && credentials.clientId)
    complain("cannot be used together with `clientId`: keep one", "credentials", "metadataDocument");
  else if (credentials.metadataDocument && !config.url?.toLowerCase().startsWith("https:"))
    complain("needs the top-level `url` to be https://", "credentials", "metadataDocument");
  if (cache.allowPublic)
    complain(
      "cannot be used with users' own accounts, since a shared cache would show one's tools to another",
      "cache",
      "allowPublic",
    );
  return problems;
}
