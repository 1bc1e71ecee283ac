// What a client is told in place of a server at which its user has no account yet. Clients drop a server whose
// greeting or lists fail, and show nobody why, so these succeed, and offer one tool that leads to the link.
import type { Accounts } from "../../auth/outbound/accounts/accounts.js";
import type { JsonObject } from "../../core/json.js";
import { LIST_CHANGES, META, VERSION_2026 } from "../../core/protocol.js";
import { OWN_INFO } from "../bridge/envelope.js";
import type { ClientProfile } from "../peer.js";

export const CONNECT_TOOL = "handleguard_connect";

/** A client learns capabilities once, so they cover whatever the server may turn out to have. */
const CAPABILITIES = Object.fromEntries(LIST_CHANGES.map(({ feature }) => [feature, { listChanged: true }]));
const UNCACHED = { resultType: "complete", ttlMs: 0, cacheScope: "private" };

const LIST_FIELDS = new Map([
  ["tools/list", "tools"],
  ["prompts/list", "prompts"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
]);

/** Undefined for a request that only the server can answer. */
export function standInResult(
  method: string,
  client: ClientProfile,
  accounts: Accounts,
): JsonObject | undefined {
  const { era, version } = client;
  if (method === "tools/list") return { ...emptyList(method, client), tools: [connectTool(accounts)] };
  if (era === 2026 && method === "server/discover") {
    const _meta = { [META.serverInfo]: OWN_INFO };
    return { ...UNCACHED, supportedVersions: [VERSION_2026], capabilities: CAPABILITIES, _meta };
  }
  if (era === 2025 && method === "initialize")
    return { protocolVersion: version, capabilities: CAPABILITIES, serverInfo: OWN_INFO };
  return era === 2025 && (method === "ping" || method === "logging/setLevel")
    ? {}
    : emptyList(method, client);
}

/** Undefined if the method is no list. */
export function emptyList(method: string, { era }: ClientProfile): JsonObject | undefined {
  const field = LIST_FIELDS.get(method);
  return field === undefined ? undefined : { ...(era === 2026 && UNCACHED), [field]: [] };
}

export function connectedResult({ name }: Accounts, { era }: ClientProfile): JsonObject {
  const text =
    `The user's account at ${name} is connected, and its tools are listed now. ` +
    "If you do not see them, ask the user to reconnect this MCP server in their client.";
  return { ...(era === 2026 && { resultType: "complete" }), content: [{ type: "text", text }] };
}

/** Its address does not expire, since clients keep a description and show it to their user. */
function connectTool({ name, page }: Accounts): JsonObject {
  return {
    name: CONNECT_TOOL,
    title: `Connect your ${name} account`,
    description:
      `The tools of ${name} are listed once the user has connected their own account. Call this when they want ` +
      `something from ${name}: it gives them a link to sign in. They can also open ${page} themselves.`,
    inputSchema: { type: "object", properties: {} },
    annotations: { readOnlyHint: true, openWorldHint: false },
  };
}
