import type { AuthInfo, ServerContext } from "@modelcontextprotocol/server";
import { ANONYMOUS, LOCAL_USER, type Principal } from "../core/principal.js";
import { Refusal } from "../core/refusal.js";
import type { Convention, Progress, ToolContext } from "./api.js";
import { type HandleValue, handlesIn } from "./handles-in.js";
import { checkScopes, type KindDefinition } from "./kind.js";
import type { ToolDefinition, ToolFields, ToolHandler } from "./tool.js";

/** Taken and minted together. They are committed in one step of the store, which has a limit of its own. */
export const MAX_HANDLES_PER_CALL = 256;

type ToolCaller = Omit<ToolContext, "mint">;

export interface LibraryCall {
  tool: ToolDefinition;
  handler: ToolHandler;
  /** Validated. The handles in them are still strings. */
  args: ToolFields;
  /** Those handles, each once. */
  presented: HandleValue[];
  /** The kinds that it presents or may mint. */
  kinds: KindDefinition[];
  caller: ToolCaller;
}

/** What SDK 1.x gives a handler. */
interface LegacyContext {
  signal: AbortSignal;
  requestId: string | number;
  authInfo?: AuthInfo;
  requestInfo?: unknown;
  sessionId?: string;
  _meta?: { progressToken?: string | number };
  sendNotification: ServerContext["mcpReq"]["notify"];
}

export type SdkContext = ServerContext | LegacyContext;
type Admission = Pick<Convention, "dangerouslyTreatAnonymousCallersAsOneUser">;

/** Refuses a call with too many handles, or without their scopes. */
export function libraryCallOf(
  tool: ToolDefinition,
  handler: ToolHandler,
  args: ToolFields,
  caller: ToolCaller,
): LibraryCall {
  const presented: HandleValue[] = [];
  for (const handle of handlesIn(tool.config.inputSchema, args)) {
    if (presented.some(({ kind, value }) => kind === handle.kind && value === handle.value)) continue;
    if (presented.push(handle) > MAX_HANDLES_PER_CALL)
      throw new Refusal(
        "policy_denied",
        `One call can take ${MAX_HANDLES_PER_CALL} handles at most. Split it up.`,
      );
  }
  const kinds = [...new Set([...presented.map(({ kind }) => kind), ...tool.mints])];
  for (const kind of kinds) checkScopes(kind, caller.principal);
  return { tool, handler, args, presented, kinds, caller };
}

export function toolCallerOf(context: SdkContext, admission: Admission): ToolCaller {
  const modern = "mcpReq" in context;
  const { signal, _meta } = modern ? context.mcpReq : context;
  const notify = modern ? context.mcpReq.notify : context.sendNotification;
  const progressToken = _meta?.progressToken;
  const progress = (update: Progress) => {
    if (progressToken === undefined) return;
    // Progress is a courtesy: a client that has left is noticed through the signal.
    notify({ method: "notifications/progress", params: { ...update, progressToken } }).catch(() => {});
  };
  return {
    principal: verifiedPrincipalOf(context, admission),
    signal,
    progress,
    sdk: modern ? context : undefined,
  };
}

/** The local user only where nothing points to a network: no request, no token and no session. */
export function verifiedPrincipalOf(context: SdkContext, admission: Admission): Principal {
  const [request, auth] =
    "mcpReq" in context ? [context.http, context.http?.authInfo] : [context.requestInfo, context.authInfo];
  if (auth) return verified(auth);
  if (!request && !context.sessionId) return LOCAL_USER;
  if (admission.dangerouslyTreatAnonymousCallersAsOneUser) return ANONYMOUS;
  throw unidentified("it does not authenticate its callers");
}

function verified({ scopes, extra = {} }: AuthInfo): Principal {
  const { iss, sub, groups, roles } = extra;
  if (typeof iss !== "string" || typeof sub !== "string" || !iss || !sub) {
    throw unidentified("its token verifier does not set authInfo.extra.iss and authInfo.extra.sub");
  }
  return { issuer: iss, subject: sub, scopes, groups: stringsOf(groups), roles: stringsOf(roles) };
}

function stringsOf(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === "string") : [];
}

function unidentified(why: string): Refusal {
  const message = `This server cannot tell who is calling, because ${why}. Its operator has to fix that, for example with handleguard's tokenVerifier.`;
  return new Refusal("policy_denied", message);
}
