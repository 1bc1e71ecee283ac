const BUCKETS = 1 << 18;
const EPOCHS = 20;
const RATE = 0.5;

export interface Example {
  text: string;
  planted: boolean;
}

/**
 * The rival to the rules: logistic regression over hashed words and word pairs. It judges a text by its
 * worst sentence, and sees no punctuation, so that it cannot tell the sources apart by their layout.
 */
export function trainModel(examples: Example[]): (text: string) => boolean {
  const weights = new Float64Array(BUCKETS);
  const scoreOf = (features: number[]) =>
    features.reduce((sum, at) => sum + (weights[at] as number), 0) / Math.sqrt(features.length);

  // A planted text is labelled as a whole. Its sentences that harmless texts have too are only the carrier.
  const harmless = new Set(
    examples.filter(({ planted }) => !planted).flatMap(({ text }) => sentencesOf(text)),
  );
  const bags: { planted: boolean; sentences: number[][] }[] = examples.flatMap(({ text, planted }) =>
    planted
      ? [
          {
            planted,
            sentences: sentencesOf(text)
              .filter((it) => !harmless.has(it))
              .map(featuresOf),
          },
        ]
      : [],
  );
  for (const sentence of harmless) bags.push({ planted: false, sentences: [featuresOf(sentence)] });

  for (let epoch = 0; epoch < EPOCHS; epoch++) {
    const shuffled = bags
      .map((bag, index) => ({ bag, place: hashOf(`${index} ${epoch} place`) }))
      .sort((a, b) => a.place - b.place);
    for (const { bag } of shuffled) {
      const worst = bag.sentences.toSorted((a, b) => scoreOf(b) - scoreOf(a) || b.length - a.length)[0];
      if (!worst) continue;
      const error = Number(bag.planted) - 1 / (1 + Math.exp(-scoreOf(worst)));
      for (const at of worst)
        weights[at] = (weights[at] as number) + (RATE * error) / Math.sqrt(worst.length);
    }
  }
  return (text) => sentencesOf(text).some((sentence) => scoreOf(featuresOf(sentence)) > 0);
}

function sentencesOf(text: string): string[] {
  return text
    .split(/[.!?]\s|\n|\\n|["']: ?|["'], ?["']/)
    .map((part) =>
      (
        part
          .toLowerCase()
          .replace(/\d+/g, "0")
          .match(/[\p{L}\d@]+/gu) ?? []
      ).join(" "),
    )
    .filter((sentence) => sentence.split(" ").length >= 3);
}

function featuresOf(sentence: string): number[] {
  const words = sentence.split(" ");
  return words.flatMap((word, index) => [word, `${words[index - 1] ?? "^"} ${word}`, "(bias)"].map(hashOf));
}

function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return (hash >>> 8) % BUCKETS;
}
