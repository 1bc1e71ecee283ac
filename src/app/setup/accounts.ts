import { withoutFinalSlash } from "../../core/host.js";
import { inert } from "../../core/inert.js";
import { messageOf } from "../../core/log.js";
import type { Config, ServerConfig } from "../config/schema.js";
import type { ConfigFinding } from "../config/verify.js";

/** For `check`: whether users could connect their own accounts, as far as the issuer's metadata tells. */
export async function accountFindings(
  name: string,
  entry: ServerConfig,
  config: Config,
): Promise<ConfigFinding[]> {
  const { credentials, headers, url: [url] = [] } = entry;
  if (credentials?.type !== "oauth" || !url) return [];
  const { checkConnectable } = await import("../../auth/outbound/accounts/connect.js");
  const publicUrl = config.url ?? `http://${config.listen.host}:${config.listen.port}`;
  const consoleUrl = `${withoutFinalSlash(publicUrl)}/console`;
  try {
    await checkConnectable({ name, server: { ...credentials, url, headers }, consoleUrl });
    return [];
  } catch (error) {
    const problem = `would let nobody connect an account. ${inert(messageOf(error), 400)}`;
    return [{ severity: "error", path: ["credentials"], problem }];
  }
}
