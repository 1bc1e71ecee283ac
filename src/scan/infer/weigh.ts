import type { Candidate } from "./candidates.js";
import { hasVerb, type Lifecycle } from "./lifecycle.js";
import { looksUp, type Tool } from "./tools.js";
import {
  DELETE_VERBS,
  MAYBE_STATE_NOUNS,
  RECORD_NOUNS,
  START_VERBS,
  STATE_NOUNS,
  STOP_VERBS,
  sentencesOf,
  WRITE_VERBS,
} from "./words.js";

/** A fact that speaks for a handle (positive) or for a durable record (negative). */
export interface Clue {
  weight: number;
  reason: string;
}

export const HANDLE_SCORE = 4;

const FLEETING =
  /\b(expir\w+|ttl|idle|inactivity|in[- ]memory|temporary|ephemeral|short-lived|stateful|single[- ]use|cleaned up|opaque)\b/i;
const POLLS = /^(status|result|progress|poll|wait)$/;
const ON_FIRST_USE = /^(session|basket|cart|sandbox|terminal|shell|browser)$/;
const PASSED_ON =
  /\b(subsequent|follow-up|later calls|other tools|poll\w*|pass(ed)? (it |this |that )?to)\b/i;
const HAS_OTHER_NAMES =
  /\bid\b.{0,12}\bor\b.{0,25}\b(\w*name|slug|url|key|path|email)\b|\b(name|slug|url|key|path) or\b.{0,15}\bid\b/i;

export const namesOf = (tools: readonly { name: string }[]) => tools.map(({ name }) => name);

/** "a, b and c", or "a, b, c and 4 more". */
export function listed(names: readonly string[], most = 3): string {
  if (names.length > most + 1) return `${names.slice(0, most).join(", ")} and ${names.length - most} more`;
  return names.length > 1 ? `${names.slice(0, -1).join(", ")} and ${names.at(-1)}` : (names[0] ?? "");
}

export function weigh(candidate: Candidate, { subject, minters, basis, closers }: Lifecycle): Clue[] {
  const clues: Clue[] = [];
  const add = (weight: number, reason: string) => clues.push({ weight, reason });
  const some = (tools: Tool[]) => listed(namesOf(tools));
  const noun = candidate.subject.at(-1) ?? "";
  const said = [...new Set(candidate.uses.map(({ property }) => property.description))];

  if (STATE_NOUNS.has(noun)) add(3, `"${noun}" is a word for state that a server keeps between calls`);
  else if (MAYBE_STATE_NOUNS.has(noun)) add(1, `"${noun}" is often a word for passing state`);
  else if (RECORD_NOUNS.has(noun)) add(-2, `"${noun}" is a word for a lasting record`);
  if (/handle$/i.test(candidate.argument) && noun !== "handle" && !RECORD_NOUNS.has(noun))
    add(2, "it is called a handle");

  const takers = new Set(candidate.uses.map(({ tool }) => tool));
  const starters = minters.filter((tool) => hasVerb(tool, START_VERBS) && !takers.has(tool));
  const acting = [...takers].filter((tool) => !looksUp(tool) && !hasVerb(tool, DELETE_VERBS));
  const isChoice = candidate.label && noun !== "session";
  if (basis === "none" && ON_FIRST_USE.test(noun) && !isChoice && acting.length > 0)
    add(1, `${some(acting)} works in it, and no tool has to make it first`);
  else if (basis === "none") add(-1, "no tool makes one");
  else if (basis === "stated") add(2, `the catalog says that it comes from ${some(minters)}`);
  else add(1, `${some(minters)} can make one`);
  if (starters.length > 0)
    add(basis === "stated" ? 1 : 2, `${some(starters)} starts it, where a record would be created`);

  const stoppers = closers.filter((tool) => hasVerb(tool, STOP_VERBS));
  if (stoppers.length > 0) add(2, `${some(stoppers)} ends it, where a record would be deleted`);

  const switchedOff = stoppers.some(({ verbs }) => !verbs.includes("cancel"));
  if (switchedOff && basis === "named" && takers.size <= 2) add(1, "no tool keeps it as a record in between");
  const pollers = [...takers].filter(
    ({ words }) => words.some((word) => POLLS.test(word)) && !words.some((word) => WRITE_VERBS.has(word)),
  );
  if (pollers.length > 0 && basis !== "none" && MAYBE_STATE_NOUNS.has(noun) && takers.size <= 4) {
    add(2, `${some(pollers)} asks how it is getting on`);
  }

  const story = [
    ...said,
    ...[...minters, ...closers].slice(0, 8).flatMap(({ description }) => sentencesOf(description)),
  ];
  const relevant = story.filter((sentence, at) => at < said.length || mentions(sentence, subject));
  const fleeting = relevant.map((sentence) => FLEETING.exec(sentence)?.[0]).find(Boolean);
  if (fleeting) add(2, `it is described as passing ("${fleeting}")`);
  if (relevant.some((sentence) => PASSED_ON.test(sentence)))
    add(1, "the model is told to carry it into later calls");

  if (said.some((text) => /\b(slug|url-friendly|username)\b/i.test(text) || HAS_OTHER_NAMES.test(text)))
    add(-3, "a name or address is accepted in its place");
  if (candidate.label && closers.length === 0 && [...takers].every((tool) => minters.includes(tool))) {
    add(-5, "it labels what is made, and no other tool takes it");
  }
  if (!STATE_NOUNS.has(noun)) {
    const editors = [...takers].filter((tool) => isRecordKeeping(tool, noun));
    if (editors.length > 0) add(-1, `${some(editors)} treats it as a stored record`);
    if (candidate.label) add(-1, "it is a name or a position, not an id");
  }
  return clues;
}

function mentions(sentence: string, subject: string[]): boolean {
  return sentence.toLowerCase().includes(subject.at(-1) ?? "") || /\b(id|handle)\b/i.test(sentence);
}

function isRecordKeeping({ words, nouns }: Tool, noun: string): boolean {
  return (
    nouns.at(-1) === noun && words.some((word) => /^(update|archive|restore|share|assign|patch)$/.test(word))
  );
}
