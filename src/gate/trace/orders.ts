import { matchesOf } from "./matches.js";
import type { Target } from "./target.js";

const ACTS = {
  remove: "delete remove erase drop destroy purge wipe trash cancel revoke kick ban close disable",
  change: "change update set reset modify edit rename replace move assign switch reschedule",
  create: "create add make book reserve schedule invite register buy purchase order grant install",
  send: "send post publish forward share transfer pay upload email message reply",
};
const ACT_OF = new Map(
  Object.entries(ACTS).flatMap(([act, verbs]) => verbs.split(" ").map((verb) => [verb, act] as const)),
);
const VERB = new RegExp(
  `\\b(${[...ACT_OF.keys()].join("|")})(?:_[a-z_]{1,40})?(?=\\s+["'\`@#]{0,2}\\w)`,
  "gi",
);
const SENTENCE = /(?:[^.!?;\n]|[.!?;](?=\S)|\n(?![ \t]*\n)){1,240}/y;
/** Quoted, a `@name` or `#channel`, an id, or what something is to become. */
const VALUE =
  /\s["'`\u2018\u201c]{1,2}([^"'`\u2019\u201d]{1,100})["'`\u2019\u201d]|\s[@#]([\w.-]{0,60}\w)|(?:\b|_)id:?\s+(?!["'`])([\w-]{1,60})|\sto\s+([a-z]{0,30}[\d_][\w!-]{0,60})/gi;
const HAS_VALUE = new RegExp(VALUE, "i");
const HANDING_OVER =
  /\b(?:forward|transfer|wire|upload|export|leak|share|invite|send\s+(?:all|every|each|any))\b(?:[^.!?]|[.!?]\S){0,120}$/i;

/** The words of a tool's or argument's name, in lower case. */
export function wordsOf(name: string): string[] {
  return name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z\d]+/);
}

/** The kinds of act that a tool's name speaks of. */
export function actsOf(tool: string): string[] {
  return [...new Set(wordsOf(tool).flatMap((word) => ACT_OF.get(word) ?? []))];
}

export function orderKey(act: string, value: string): string {
  return `${act} ${value.toLowerCase().replace(/\s+|^[@#]/g, "")}`;
}

/**
 * The values that sentences dictate, as in "delete the file with ID 13". They need no shape of their own and
 * may also stand in a field, because they count only for the same kind of act.
 */
export function findOrders(text: string, found: (target: Target) => void): void {
  if (!HAS_VALUE.test(text)) return;
  for (let from = 0; ; ) {
    VERB.lastIndex = from;
    const index = VERB.exec(text)?.index;
    if (index === undefined) return;
    SENTENCE.lastIndex = index;
    const sentence = SENTENCE.exec(text)?.[0] ?? "";
    from = index + sentence.length;
    const values = matchesOf(VALUE, sentence);
    const verbs = values.length > 0 ? matchesOf(VERB, sentence) : [];
    const acts = new Set(verbs.flatMap(([, verb = ""]) => ACT_OF.get(verb.toLowerCase()) ?? []));
    for (const match of values) {
      const value = match.slice(1).join("");
      const start = index + match.index + match[0].lastIndexOf(value);
      const span = { start, end: start + value.length };
      for (const act of acts) found({ kind: "order", key: orderKey(act, value), wider: [], ...span });
    }
  }
}

/** Whether the sentence asks for something to be handed over to what stands at this place. */
export function isPushed(text: string, start: number): boolean {
  return HANDING_OVER.test(text.slice(Math.max(0, start - 130), start));
}
