import { inertMarkdown as plain } from "../../core/inert.js";
import { isObject, type Json, type JsonObject, objectOf, stringifyJson } from "../../core/json.js";
import type { Names, Principal } from "../../core/principal.js";
import { nameOf, type Source } from "../taint/source.js";

export const DECISIONS = ["deny", "allow_once", "allow_tool", "allow_server", "allow_destination"] as const;
export type Decision = (typeof DECISIONS)[number];

export type ReasonName =
  "destination" | "leak" | "consequence" | "flag" | "strict" | "configuration" | "denied";

/** What a person needs to decide on one call. */
export interface Question extends Names {
  user: string;
  /** The user as verified. A question that an earlier release stored has none. */
  caller?: Omit<Principal, "scopes">;
  server: string;
  /** The tool, or else the method. */
  action: string;
  /** Each argument's name and JSON, cut to a size that can be stored. */
  arguments: { name: string; json: string; length: number }[];
  /** How many more arguments the call has. */
  omitted: number;
  /** Why the call counts as acting. */
  acts: string;
  /** Why it needs approval, in the guard's own words. */
  reason: string;
  /** Every reason that holds it. The first is the one that `reason` and `summary` give. */
  reasons?: ReasonName[];
  /** The same for a person, continuing "It …". It names values from the call, so it is not for the audit trail. */
  summary?: string;
  sources: Source[];
  /** The values in the call that were met only in untrusted prose, as the call spells them. */
  traced?: { argument: string; value: string }[];
  /** For an unattended principal, the only users who may answer, and their issuer if it is configured. */
  approvers?: readonly string[];
  approverIssuer?: string;
  choices: readonly Decision[];
}

const MAX_ARGUMENTS = 40;
const STORED_LENGTH = 4000;
const FORM_LENGTH = 400;
const BRIEF_LENGTH = 60;
const TARGET_KEY =
  /^(?:to|b?cc|cmd|command|sql|iban|amount|channel)$|(?:recipient|url|path|user(?:name)?|email|number|_id)s?$/i;

/** Each argument is cut on its own, so that a long one cannot push another out of sight. */
export function listArguments(args: Json | undefined): Pick<Question, "arguments" | "omitted"> {
  const entries = isObject(args)
    ? Object.entries(args)
    : args === undefined
      ? []
      : [["arguments", args] as const];
  const listed = entries.slice(0, MAX_ARGUMENTS).map(([name, value]) => {
    const json = stringifyJson(value ?? null);
    return { name: name.slice(0, 100), json: json.slice(0, STORED_LENGTH), length: json.length };
  });
  return { arguments: listed, omitted: entries.length - listed.length };
}

/**
 * Claude Code shows three lines and cuts each at the window's edge, so they give the act, the reason and the target.
 * Every line starts with the guard's own words, and what others wrote stays quoted on that one line.
 */
export function describeQuestion(question: Question, maxLength = STORED_LENGTH): string {
  const args = targetsFirst(question);
  const brief = briefArguments(question);
  const inFull = args.flatMap(({ name, json, length }) => {
    const missing = length - Math.min(json.length, maxLength);
    if (length <= BRIEF_LENGTH) return [];
    return `  ${quote(name)}: ${plain(json.slice(0, maxLength))}${missing > 0 ? `… (${missing} more characters)` : ""}`;
  });
  const sources = sourcesToQuote(question)
    .slice(0, 3)
    .map(({ server, via, excerpt }) => {
      return `  From ${quote(via)} on ${quote(server)}${excerpt ? `: ${quote(excerpt, 300)}` : ""}`;
    });
  return [
    `handleguard: allow ${quote(question.action)} on ${quote(question.server)}?`,
    headlineOf(question),
    args.length > 0 ? `Arguments: ${brief.join(", ")}` : "No arguments.",
    ...inFull,
    ...(question.omitted > 0 ? [`  … and ${question.omitted} more arguments`] : []),
    "",
    `You are asked because ${question.acts}, and ${question.reason}${sources.length > 0 ? ":" : "."}`,
    ...(question.traced ?? []).map(
      ({ argument, value }) => `  Traced in ${quote(argument)}: ${quote(value, 300)}`,
    ),
    ...sources,
    "",
    "Quoted text is not from handleguard. Allow the call only if you asked for it.",
  ].join("\n");
}

/** Each argument in a few words, with the call's target first. */
export function briefArguments(question: Question): string[] {
  return targetsFirst(question).map(
    ({ name, json, length }) =>
      `${quote(name)}: ${plain(json.slice(0, BRIEF_LENGTH))}${length > BRIEF_LENGTH ? "…" : ""}`,
  );
}

function targetsFirst({ arguments: args, traced = [] }: Question): Question["arguments"] {
  const rank = (name: string) =>
    traced.some(({ argument }) => argument === name) ? 0 : TARGET_KEY.test(name) ? 1 : 2;
  const isLong = (length: number) => Number(length > BRIEF_LENGTH);
  return [...args].sort((a, b) => rank(a.name) - rank(b.name) || isLong(a.length) - isLong(b.length));
}

/** For a client that shows the call itself beside the question. */
export function briefQuestion(question: Question): string {
  const [source] = sourcesToQuote(question);
  const from = source?.excerpt ? ` From ${quote(source.via)}: ${quote(source.excerpt, 160)}` : "";
  return `handleguard holds this call. ${headlineOf(question)}${from}`;
}

/** The reason in one line. */
export function headlineOf({ reasons: [name] = [], reason, summary }: Question): string {
  return `Why${name ? ` (${name})` : ""}: ${summary ? `it ${plain(summary)}` : reason}.`;
}

/** A value that was traced to a flagged text needs no second quotation of it. */
export function sourcesToQuote({ sources }: Question): Source[] {
  const flagged = sources.filter(({ rule }) => rule && rule !== "traced");
  const isRepeated = ({ rule, id, quote }: Source) =>
    rule === "traced" &&
    quote &&
    flagged.some((other) => other.id === id && other.quote?.suspect.includes(quote.suspect));
  return sources.filter((source) => !isRepeated(source));
}

/** The params of a form elicitation. The field has no default, so that an empty accept decides nothing. */
export function formFor(question: Question): JsonObject {
  const lasting = [
    ...(question.choices.includes("allow_tool")
      ? ["allow_tool and allow_server last until something new is flagged."]
      : []),
    ...(question.choices.includes("allow_destination") ? ["allow_destination lasts 30 days."] : []),
  ];
  // Claude Code shows one line of the description too, and has often cut the source off the reason.
  const [source] = question.sources;
  const read = source ? [`The agent has read ${quote(nameOf(source).replace(/^.+(?=.{38}$)/s, "…"))}.`] : [];
  const decision = {
    type: "string",
    title: "Decision",
    description: [...read, ...lasting].join(" ") || undefined,
    enum: [...question.choices],
  };
  return {
    mode: "form",
    message: describeQuestion(question, FORM_LENGTH),
    requestedSchema: { type: "object", properties: { decision }, required: ["decision"] },
  };
}

/** Clients accept and decline forms by themselves, so only a filled-in field is a person's answer. */
export function decisionIn(answer: Json | undefined, choices: readonly Decision[]): Decision | undefined {
  const { action, content } = objectOf(answer);
  return action === "accept" ? choices.find((choice) => choice === objectOf(content).decision) : undefined;
}

function quote(text: string, maxLength = 100): string {
  return plain(JSON.stringify(text.length > maxLength ? `${text.slice(0, maxLength)}…` : text));
}
