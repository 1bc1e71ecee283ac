// What the configuration forbids outright, whoever might approve it: a tool, its caller or its arguments.
import { matchesAny } from "../auth/inbound/access.js";
import { arrayOf, type JsonObject, objectOf, stringOf } from "../core/json.js";
import { LOCAL_USER, type Principal } from "../core/principal.js";
import { Refusal } from "../core/refusal.js";
import type { Call } from "./call.js";
import { entriesOf } from "./catalog/catalog.js";
import type { Context } from "./context.js";
import { hasUnlisted } from "./gate/allow-list.js";
import { type Policy, type ToolPolicy, toolPolicyOf } from "./policy.js";

/** Like a server's `allow`, it is about verified callers, so it says nothing of the local user. */
function mayUse({ allow }: ToolPolicy, principal: Principal): boolean {
  return !allow || principal.issuer === LOCAL_USER.issuer || matchesAny(allow, principal);
}

export function refuseCaller(toolPolicy: ToolPolicy, principal: Principal): void {
  if (!mayUse(toolPolicy, principal))
    throw denial("user", "this user may not use this tool. The operator can give access");
}

export function refuseForbidden(context: Context): void {
  const { toolPolicy, args } = context;
  if (toolPolicy.policy === "deny") throw denial("tool", "the configuration does not allow this tool");
  const problem = toolPolicy.arguments?.(objectOf(args));
  if (problem) throw denial("arguments", `the configuration does not allow these arguments: ${problem}`);
  if (toolPolicy.policy === "allow" && hasUnlisted(context))
    throw denial("destination", "the configuration does not allow this destination");
}

function denial(what: string, why: string): Refusal {
  const message = `This call was not run, because ${why}. Do not try it another way. Tell the user.`;
  return new Refusal("policy_denied", message).because(`${what} denied`);
}

/** A page of `tools/list`, without the tools that this caller could never call. */
export async function usableTools(
  { watchOnly }: Policy,
  { request, principal, server }: Call,
  page: JsonObject,
): Promise<JsonObject> {
  const rules = [...server.policy.tools.values()];
  const variesByCaller = rules.some(({ allow }) => allow);
  if (!variesByCaller && !rules.some(({ policy }) => policy === "deny")) return page;

  // Whether a rule's name is misspelt depends on the whole list.
  const isWhole = page.nextCursor == null && request.params?.cursor == null;
  const catalog = isWhole ? new Map(entriesOf(page.tools)) : await server.catalog.get(server.query);
  const listed = arrayOf(page.tools);
  const tools = listed.filter((tool) => {
    const toolPolicy = toolPolicyOf(server.policy, stringOf(objectOf(tool).name), catalog);
    return (watchOnly || toolPolicy.policy !== "deny") && mayUse(toolPolicy, principal);
  });
  const shown = tools.length < listed.length ? { ...page, tools } : page;
  return variesByCaller && shown.cacheScope === "public" ? { ...shown, cacheScope: "private" } : shown;
}
