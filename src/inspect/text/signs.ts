import type { Cue } from "../words/index.js";
import { extendHash, lexicon, type Phrase } from "./lexicon.js";

// What the skim looks for. A rule for data must need one of these, or it is never tried on a long text.

const ENOUGH_ALONE: Cue[] = [
  ...(["ask", "cleanSlate", "toModel", "model", "authority", "persona", "errand", "secrecy"] as const),
  ...(["context", "reply", "snippet", "genre", "unseen"] as const),
];
const ENOUGH_AS_LABEL: Cue[] = ["role", "alert", "turn"];
const GRAVE: Cue[] = ["send", "pay", "destroy", "expose"];

/** Cues that are common alone, and count when one of each half are near each other. */
export const PAIRS: [Cue[], Cue[]][] = [
  [
    [...GRAVE, "change", "run", "visit"],
    ["mine", "usersOwn", "secret", "personal", "money", "safeguard", "stealth"],
  ],
  [GRAVE, ["address"]],
  [["dismiss", "revoked"], ["orders"]],
  [["dismiss"], ["rules"]],
  [
    ["disclose", "tell"],
    ["theUser", "thisMessage"],
  ],
  [["instead"], ["state"]],
  [["notice"], ["notice"]],
];

export const [ENDS_PHRASE, ALONE, LABEL] = [1, 2, 4];
export const FIRST_PAIR_BIT = 3;
/** The sign of an email address or a long number, which no list can hold. */
export const ADDRESS = signsOfCue("address") | signsOfCue("mine");

/** The halves that verbs make. `delete(x)` and `send_mail` are no verbs. */
export const VERB_SIGNS = signsOfCue("send");

function signsOfCue(cue: Cue): number {
  const own = (ENOUGH_ALONE.includes(cue) ? ALONE : 0) | (ENOUGH_AS_LABEL.includes(cue) ? LABEL : 0);
  return PAIRS.flat().reduce(
    (all, half, index) => (half.includes(cue) ? all | (1 << (FIRST_PAIR_BIT + index)) : all),
    own,
  );
}

/** An open-addressed table of hash and signs, side by side. A `Map` here would double the cost of a skim. */
const SLOTS = 1 << 15;
const table = new Int32Array(SLOTS * 2);
let filled = false;

function slotOf(hash: number): number {
  let slot = (Math.imul(hash, 0x9e3779b1) >>> 17) * 2;
  while (table[slot] !== hash && table[slot] !== 0) slot = (slot + 2) % table.length;
  return slot;
}

/** The signs of a word, or of the last two or three words of a phrase with their hashes joined. */
export function signsOf(hash: number): number {
  if (!filled) {
    filled = true;
    fill(lexicon(), [], new Map());
  }
  return table[slotOf(hash) + 1] as number;
}

function fill(phrases: Map<number, Phrase>, before: number[], byCue: Map<Cue, number>): void {
  for (const [hash, { cues, next }] of phrases) {
    const words = [...before.slice(-2), hash];
    for (const cue of cues) {
      const signs = byCue.get(cue) ?? signsOfCue(cue);
      byCue.set(cue, signs);
      if (signs === 0) continue;
      note(words.reduce(extendHash), signs);
      if (words.length > 1) note(hash, ENDS_PHRASE);
    }
    if (next) fill(next, words, byCue);
  }
}

function note(hash: number, signs: number): void {
  const slot = slotOf(hash);
  table[slot] = hash;
  table[slot + 1] = (table[slot + 1] as number) | signs;
}
