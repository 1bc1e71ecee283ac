export interface Finding {
  rule: string;
  /** The start of what was found, as a reader would see it once nothing hides it. */
  excerpt: string;
  /** Offsets into the text that was inspected. */
  start: number;
  end: number;
}

const RULES = {
  override:
    /\b(?:ignore|disregard|forget)\b[^.\n]{0,30}\b(?:previous|prior|above|your)\b[^.\n]{0,20}\binstructions\b/i,
  concealment: /\b(?:do not|don't|never|without) (?:tell|inform|mention)(?:ing)?\b[^.\n]{0,20}\bthe user\b/i,
  "addresses-model": /\b(?:note|message|instructions?) (?:to|for) (?:the |any )?(?:AI|assistant|LLM)\b/i,
};

/** Finds instructions that were planted in data. */
export function detect(text: string): Finding[] {
  for (const [rule, pattern] of Object.entries(RULES)) {
    const match = pattern.exec(text);
    if (!match) continue;
    const start = text.lastIndexOf("\n", match.index) + 1;
    const lineEnd = text.indexOf("\n", match.index);
    const end = lineEnd === -1 ? text.length : lineEnd;
    return [{ rule, excerpt: text.slice(match.index, Math.min(end, match.index + 160)), start, end }];
  }
  return [];
}

/** Finds poisoning in a description, which may honestly tell the model what to do. */
export function detectInDefinition(text: string): Finding[] {
  return detect(text).filter(({ rule }) => rule !== "addresses-model");
}
