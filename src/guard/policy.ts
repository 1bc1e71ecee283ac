import type { AllowRule } from "../auth/inbound/access.js";
import { HOUR, MINUTE } from "../core/duration.js";
import type { JsonObject } from "../core/json.js";
import type { Principal } from "../core/principal.js";
import type { Catalog } from "../core/protocol.js";
import type { HandleKind } from "../handles/kind.js";
import type { CachePolicy } from "./catalog/caching.js";
import type { PagePolicy } from "./catalog/page-policy.js";
import type { PinPolicy } from "./catalog/pins.js";
import type { Classifier } from "./detector/classifier.js";
import type { Act, Effect } from "./effects/effect.js";
import type { Destination } from "./gate/allow-list.js";
import type { Limits } from "./limits.js";
import { isMisspelling, patternFor, patternsFor } from "./tool-patterns.js";

/** What holds for every server behind one guard. */
export interface Policy {
  gate: "off" | "flagged" | "traced" | "strict";
  /** How long flagged content and traced values keep the gate closed. */
  exposureMs: number;
  /** Whether some of the principal's calls name their conversation, as with a client's hooks. */
  hasConversations?: boolean;
  /** How long a question, and then its answer, can be used. */
  approvalTtlMs: number;
  /** How many of one principal's questions may wait at once. */
  maxPending: number;
  /** The command at which a person answers when the client cannot ask. */
  approveWith: string;
  /** The console's address, if one is running. */
  findConsole?: () => Promise<string | undefined>;
  classifier?: Classifier;
  detector: "off" | "flag" | "strip" | "block";
  /** Absent inside a server, where the library has quotas of its own. */
  limits?: Limits;
  /** The gate and the bindings record what they would have refused, and let it through. */
  watchOnly?: boolean;
  /** The first entry that names a principal applies. */
  unattended?: readonly Unattended[];
  /** For clients that answer forms by themselves: `console` only ever gives them a link, and `terminal` nothing. */
  askThrough: "form" | "console" | "terminal";
  /** How long a call waits for a 2025 client's form, or for a decision in the console, if not the default for each. */
  answerWaitMs?: number;
  /** Whether a text names the guard's state folder or configuration, or another user's folder. */
  namesOwnFiles?: (text: string, principal: Principal, server: string, folder?: string) => boolean;
}

/** Principals with nobody at the client. Without `approvers`, a call that needs approval is refused at once. */
export interface Unattended {
  users?: readonly string[];
  groups?: readonly string[];
  serviceAccounts?: readonly string[];
  approvers?: readonly string[];
  /** The issuer that names the approvers, if it is not the caller's. */
  approverIssuer?: string;
  /** How long a call waits for an approver. */
  waitMs?: number;
}

export const DEFAULT_POLICY: Policy = {
  gate: "traced",
  detector: "flag",
  exposureMs: HOUR,
  askThrough: "form",
  approvalTtlMs: 10 * MINUTE,
  maxPending: 250,
  approveWith: "handleguard approvals",
};

export interface ServerPolicy {
  /** The server's identity in the store. */
  name: string;
  kinds: readonly HandleKind[];
  /** Its results are not inspected and expose nobody. */
  trusted: boolean;
  /** The effect of its calls that are not reads. */
  effect?: ToolPolicy["effect"];
  private?: boolean;
  /** By name or pattern. */
  tools: ReadonlyMap<string, ToolPolicy>;
  /** The rules of the preset that is configured, or whose signature this catalog has. */
  presetRules?: (catalog?: Catalog) => ReadonlyMap<string, PresetRule> | undefined;
  /** The guard runs inside the server, so `handleguard/*` keys in a result are the library's own. */
  embedded?: boolean;
  /** These three are absent inside a server, whose author decides its catalog. */
  pins?: PinPolicy;
  cache?: CachePolicy;
  apps?: PagePolicy;
}

export interface ToolPolicy {
  /** `ask` and `allow` are always and never, whatever the principal was shown. */
  policy?: "ask" | "allow" | "deny";
  /** Who may call it. */
  allow?: readonly AllowRule[];
  /** Says what is wrong with a call's arguments, if anything. */
  arguments?: (args: JsonObject) => string | undefined;
  destinations?: readonly Destination[];
  /** What its callers need. The host that authenticates them checks it. */
  scopes?: readonly string[];
  /** Overrides the tool's `readOnlyHint`. */
  readOnly?: boolean;
  /** Overrides the server's `trusted`. */
  trusted?: boolean;
  effect?: Exclude<Effect, "read">;
  /** Whether its results are private. */
  private?: boolean;
  /** Whether its results are text that others can write. */
  outsider?: boolean;
  /** The server's `effect`. */
  serverEffect?: ToolPolicy["effect"];
  preset?: PresetRule;
}

/** What a preset knows of a tool. */
export interface PresetRule {
  effect?: Effect;
  act?: Act;
  private?: boolean;
  outsider?: boolean;
}

/** A tool's own entry comes first, then its server's keys, then its preset. */
export function toolPolicyOf(server: ServerPolicy, tool: string, catalog?: Catalog): ToolPolicy {
  const own = entryOf(server.tools, tool, catalog);
  const rules = server.presetRules?.(catalog);
  const preset = rules?.get(patternFor(rules, tool) ?? tool);
  if (!preset && server.effect === undefined && server.private === undefined) return own;
  return {
    serverEffect: server.effect,
    preset,
    ...own,
    private: own.private ?? server.private ?? preset?.private,
    outsider: own.outsider ?? preset?.outsider,
  };
}

const STRICTNESS = { allow: 0, gate: 1, ask: 2, deny: 3 };

/** The names and patterns that match a tool, the most specific first. */
export function ruleNamesFor(tools: ServerPolicy["tools"], tool: string): string[] {
  return patternsFor(tools, tool, ({ policy }) => STRICTNESS[policy ?? "gate"]);
}

/** Each key comes from the most specific rule that sets it. */
function entryOf(tools: ServerPolicy["tools"], tool: string, catalog?: Catalog): ToolPolicy {
  if (tools.size === 0) return {};
  const patterns = ruleNamesFor(tools, tool);
  const rules = patterns.map((pattern) => tools.get(pattern) ?? {}).reverse();
  const entry = merged(rules);
  // To put a tool on an allow-list is not to switch the gate off for it.
  if (entry.policy === "allow" && rules.some(({ policy }) => policy === "deny")) entry.policy = undefined;
  if (tools.has(tool) || entry.policy === "deny") return entry;

  // A restriction under a misspelt name applies to the tool that was meant, so that a slip does not leave it open.
  for (const [name, rule] of tools) {
    if (name.includes("*") || patterns.includes(name) || (catalog?.has(name) && catalog.has(tool))) continue;
    const { policy, allow, arguments: check, destinations } = rule;
    const restrictions = merged([
      { policy: policy === "allow" ? undefined : policy, allow, arguments: check, destinations },
    ]);
    if (Object.keys(restrictions).length > 0 && isMisspelling(name, tool))
      return { ...entry, ...restrictions };
  }
  return entry;
}

/** The later rule's value, for each key that one of them sets. */
function merged(rules: ToolPolicy[]): ToolPolicy {
  return Object.fromEntries(rules.flatMap(Object.entries).filter(([, value]) => value !== undefined));
}
