import { CHUNK_LENGTH, chunk, splitChunk } from "./chunk.js";
import { holdsText } from "./encoded.js";
import { extendHash } from "./lexicon.js";
import { ADDRESS, ALONE, ENDS_PHRASE, FIRST_PAIR_BIT, LABEL, PAIRS, signsOf, VERB_SIGNS } from "./signs.js";
import { merged, type Span } from "./span.js";

/** How near the two halves of a pair must be. */
const NEAR = 160;
/** How much is read before and after a sign. */
const BEFORE = 280;
const AFTER = 420;
/** Chunks overlap by this much, so that no phrase is lost between two. */
const OVERLAP = 64;
const SPACE = 32;
const NINE = 57;
const AT = 64;

const DISGUISE = new RegExp(
  [
    String.raw`[^\\&%<[]`,
    String.raw`\\(?:[uU][\da-fA-F{]{2}|x[1-7]|e\[)|(?<=\w)\\\r?\n`,
    "&(?:#|amp;|nbsp|shy|zw)",
    String.raw`%(?:2[05]|[4-7][\da-fA-F])`,
    String.raw`<(?:!--|\|)|(?<=[a-zA-Z])<\/?(?:[biu]|em|span|wbr)\/?>[<a-z]`,
    String.raw`\[(?:\/\/|comment)\]`,
  ].join("|"),
  "y",
);
const RUN = /[\w+/=-]+/y;
const LABEL_END = /(?<=[A-Z]{2})|[:>\])!&]/y;
const ACCOUNT_END = /(?<=\b(?:[A-Z]{2}\d\d\w{0,30}|0x\w{16,64}|\d{7,20}|\d{3}[ -]\d{4}))/y;

/**
 * The stretches of a text that deserve a close reading: those around a disguise, or around words without
 * which no rule can match. Most text has none, and skimming costs a fraction of reading.
 */
export function skim(text: string): Span[] {
  const skimmer = new Skimmer(text);
  for (let from = 0; from < text.length; from += CHUNK_LENGTH - OVERLAP) {
    splitChunk(text, from, Math.min(text.length, from + CHUNK_LENGTH));
    skimmer.words();
    skimmer.disguises();
  }
  return skimmer.spans.length > 1 ? merged(skimmer.spans) : skimmer.spans;
}

class Skimmer {
  readonly spans: Span[] = [];
  /** Where each half of each pair was last seen. */
  private readonly seen: number[] = PAIRS.flatMap(() => [-NEAR, -NEAR]);
  private endOfRun = 0;

  constructor(private readonly text: string) {}

  words(): void {
    const { words, hashes, tails, ends } = chunk;
    const { text } = this;
    for (let index = 0; index < words; index++) {
      const hash = hashes[index] as number;
      const end = ends[index] as number;
      const next = end < text.length ? text.charCodeAt(end) : SPACE;
      let signs = signsOf(hash);
      if (signs & ENDS_PHRASE && index > 0) {
        const previous = hashes[index - 1] as number;
        signs |= signsOf(extendHash(previous, hash));
        if (index > 1) signs |= signsOf(extendHash(extendHash(hashes[index - 2] as number, previous), hash));
      }
      if (tails[index] !== hash && next === SPACE) signs |= signsOf(tails[index] as number);
      if (signs & VERB_SIGNS && next > SPACE && next < 128) signs &= ~VERB_SIGNS;
      if (next === AT || (text.charCodeAt(end - 1) <= NINE && this.matches(ACCOUNT_END, end)))
        signs |= ADDRESS;
      // Five words in ten characters are letters with spaces between them.
      if (index > 4 && end - (ends[index - 5] as number) === 10 && text.charCodeAt(end - 1) > AT)
        signs |= ALONE;
      if (signs > ENDS_PHRASE) this.note(signs, end);
    }
  }

  disguises(): void {
    for (let index = 0; index < chunk.marks; index++) {
      const at = chunk.marked[index] as number;
      if (this.matches(DISGUISE, at)) this.keep(at, at);
    }
    for (let index = 0; index < chunk.runs; index++) {
      const start = chunk.runStarts[index] as number;
      if (start < this.endOfRun || !this.matches(RUN, start)) continue;
      this.endOfRun = RUN.lastIndex;
      if (holdsText(this.text.slice(start, this.endOfRun))) this.keep(start, this.endOfRun);
    }
  }

  private note(signs: number, end: number): void {
    if (signs & ALONE || (signs & LABEL && this.matches(LABEL_END, end))) this.keep(end, end);
    for (let halves = signs >>> FIRST_PAIR_BIT; halves !== 0; halves &= halves - 1) {
      const half = 31 - Math.clz32(halves & -halves);
      const other = this.seen[half ^ 1] as number;
      if (other < end && end - other < NEAR) this.keep(other, end);
      this.seen[half] = end;
    }
  }

  private keep(from: number, to: number): void {
    const start = Math.max(0, from - BEFORE);
    const end = Math.min(this.text.length, to + AFTER);
    const last = this.spans.at(-1);
    if (last && start >= last.start && start <= last.end) last.end = Math.max(last.end, end);
    else this.spans.push({ start, end });
  }

  private matches(pattern: RegExp, at: number): boolean {
    pattern.lastIndex = at;
    return pattern.test(this.text);
  }
}
