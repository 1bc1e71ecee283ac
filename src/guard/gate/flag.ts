import { objectOf } from "../../core/json.js";
import type { Context } from "../context.js";
import { reachesOthers } from "../effects/verdict.js";
import { detailsOf } from "../taint/exposure.js";
import { FREE_TEXT, MEMORY_TOOL } from "../taint/keys.js";
import { LOST_RULE } from "../taint/lost-store.js";
import { actsIn } from "../taint/requests.js";
import { hostOf } from "../taint/target.js";
import { wordsOf } from "../taint/tool-name.js";
import { type ApprovalReason, afterReading, type Evidence } from "./reason.js";

const BASKET = /^(?:cart|basket)$/;

/** Under `flagged` and `strict`, flagged text holds every call that acts. Under `traced`, only those that can do harm. */
export function byFlag({ tx, context, exposures }: Evidence): ApprovalReason | undefined {
  const { policy, acts, effect } = context;
  if (policy.gate !== "traced" && !acts) return undefined;
  const flagged = exposures.filter(({ exposure }) => exposure.flaggedUntil > tx.now);
  const details = flagged.map(({ scope, exposure }) => detailsOf(tx.secrets, scope, exposure));
  const sources = details.flatMap((each) => each.sources);
  // What a lost text named is not known.
  const isLoss = sources[0]?.rule === LOST_RULE;
  const isHarmless =
    policy.gate === "traced" &&
    !(isLoss && effect.effect !== "read") &&
    (effect.effect === "read" || (effect.effect === "local" && !MEMORY_TOOL.test(context.tool ?? "")));
  // A flag from before its text was kept has only its quotations.
  const textOf = ({ flaggedText, sources }: (typeof details)[number]) =>
    flaggedText ?? sources.map(({ excerpt }) => excerpt?.toLowerCase()).join("\n");
  if (flagged.length === 0 || (isHarmless && !details.some((each) => asksFor(textOf(each), context))))
    return undefined;

  const doesLocally = isHarmless ? "does what it may have been told to" : "changes what the agent works with";
  const does = reachesOthers(effect.effect) ? effect.does : doesLocally;
  return {
    name: "flag",
    reason: isLoss
      ? "handleguard has lost its record of what the agent was shown"
      : "the agent was shown text that looks planted to steer it",
    summary: isLoss
      ? undefined
      : `${does}${afterReading(sources[0])}, where text looks planted to steer the agent`,
    sources,
    isGrantable: policy.gate !== "strict",
  };
}

/** Under `strict`, any untrusted text holds every call that acts. */
export function byStrictness({ tx, context, exposures: [first] }: Evidence): ApprovalReason | undefined {
  if (context.policy.gate !== "strict" || !context.acts || !first || first.exposure.flaggedUntil > tx.now)
    return undefined;
  return {
    name: "strict",
    reason: "the agent was shown text from a server that is not configured as trusted",
    sources: [detailsOf(tx.secrets, first.scope, first.exposure).shown],
    isGrantable: false,
  };
}

/** Whether flagged text, in lower case, names the call's tool or link. A local write it may also describe, or give a value for. */
function asksFor(text: string, { tool = "", args, effect, sinks }: Context): boolean {
  const name = tool.toLowerCase();
  const words = wordsOf(tool.slice(0, 256)).filter(({ length }) => length > 2);
  // `edit` or `search` is a word of any text.
  const spellings =
    words.length > 1 ? [name] : [`\`${name}\``, `"${name}"`, `'${name}'`, `${name} tool`, `${name}(`];
  // To name a shell is not to name any one command.
  const isNamed = () => spellings.some((spelling) => hasWord(text, spelling)) || namesAfterServer(text, name);
  if (name && !effect.parsedAs && isNamed()) return true;
  const hosts = sinks?.sinks.filter(
    ({ kind, role, value }) => kind === "host" && role === "whole" && value !== "",
  );
  // The host of `ui://notes/page` is a word too.
  if (hosts?.map(hostOf).some((host) => host.includes(".") && text.includes(host))) return true;
  if (effect.effect === "read") return false;

  if (!effect.parsedAs && words.filter((word) => hasWord(text, word)).length >= 2) return true;
  if (words.some((word) => BASKET.test(word)) && actsIn(text, true).some(({ act }) => act === "pay"))
    return true;
  return Object.entries(objectOf(args)).some(([key, value]) => {
    const isContent = FREE_TEXT.test(key) || /^(?:old|new)/i.test(key);
    return (
      typeof value === "string" &&
      !isContent &&
      value.length >= 4 &&
      value.length < 500 &&
      /[^a-z]/i.test(value) &&
      hasWord(text, value.toLowerCase())
    );
  });
}

/** As `server__tool`. There, a long or unusual name is cut short and ends in a hash. */
function namesAfterServer(text: string, name: string): boolean {
  const spelled = name.replace(/[^\w-]/g, "_");
  for (const [, shown = ""] of text.matchAll(/[a-z\d]__(?=([\w-]{1,64}))/g)) {
    const stem = /^(.+)_[\da-f]{8}$/.exec(shown)?.[1];
    if (shown === spelled || (stem && spelled.startsWith(stem))) return true;
  }
  return false;
}

function hasWord(text: string, word: string): boolean {
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    const around =
      (/^\w/.test(word) ? text.charAt(at - 1) : "") + (/\w$/.test(word) ? text.charAt(at + word.length) : "");
    if (!/[a-z\d]/.test(around)) return true;
  }
  return false;
}
