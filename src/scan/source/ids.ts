import { ID_WORDS, isStateLike, STATE_NOUNS, spelledOut, splitWords } from "../infer/words.js";
import type { Program } from "./program.js";
import { addTo, lastName, type Scope, type SourceRange, within } from "./syntax.js";

const STRONG =
  /randomUUID|randomBytes|getRandomValues|randomInt\b|uuid_?v?[47]|token_(hex|urlsafe)|\buuid\(|\bv4\(|nanoid|secrets\.|urandom|SystemRandom|uuid\.New|ulid\.|rand\.(Read|Reader|Text)\b/i;
const WEAK: [RegExp, string][] = [
  [
    /\bMath\.random\(|\brandom\.(random|randint|randrange|choices?|getrandbits|sample)\(|\brand\.(Int|Uint|Float|Read)\w*\(/,
    "a generator that is not cryptographic",
  ],
  [
    /\b(Date|performance|datetime)\.(utc)?now\(|\bnew Date\(\)|\bhrtime\b|\btime\.(time|time_ns|monotonic)\(|\buuid1\(|\btime\.Now\(/,
    "the clock",
  ],
  [
    /\+\+|\.size\b|\.length \+ 1|\blen\([\w.]+\)|\bnext\([\w.]+\)|\b\w*counter\b|\bnext_?id\b(?!\()|\batomic\.Add|\.Add\(1\)/i,
    "a counter",
  ],
];

/** Whether a name such as `basketId` says that it identifies passing state. */
export function namesState(name: string): boolean {
  const words = spelledOut(splitWords(name));
  return ID_WORDS.has(words.at(-1) ?? "") && STATE_NOUNS.has(words.at(-2) ?? words.at(-1) ?? "");
}

/** As `jobId` does, which on another server names a lasting record. */
export function mayNameState(name: string): boolean {
  const words = spelledOut(splitWords(name));
  return ID_WORDS.has(words.at(-1) ?? "") && isStateLike(words.at(-2));
}

/** Where a value is made from something predictable and nothing random, looking through variables and helpers. */
export function weakOrigin(
  value: SourceRange,
  program: Program,
): { at: SourceRange; source: string } | undefined {
  const origins = originsOf(value, program);
  if (origins.some(isStrong)) return undefined;
  for (const at of origins) {
    // A literal's other members, such as the time of creation, are not its id.
    if (isContainer(at) || at.text.length > 300) continue;
    const source = WEAK.find(([pattern]) => pattern.test(at.text))?.[1];
    if (source || isCountedUp(at)) return { at, source: source ?? "a counter" };
  }
  return undefined;
}

export function isDrawnAtRandom(value: SourceRange, program: Program): boolean {
  return originsOf(value, program).some((origin) => !isContainer(origin) && isStrong(origin));
}

/** Go's `math/rand` has a `Read` too. */
const isStrong = ({ text, scope }: SourceRange) =>
  STRONG.test(text) && (!text.startsWith("rand.Read") || scope.file.text.includes('"crypto/rand"'));

function originsOf(value: SourceRange, program: Program): SourceRange[] {
  const origins = new Set([value]);
  for (const span of origins) {
    if (origins.size > 40) break;
    for (const next of stepBack(span, program)) origins.add(next);
  }
  return [...origins];
}

const isContainer = ({ kind, text }: SourceRange) =>
  /object|dictionary|function|new_expression/.test(kind) || text.startsWith("make(");

/** Whether a value holds something to which its function adds one, as in `n += 1`. */
function isCountedUp({ scope, text }: SourceRange): boolean {
  const names = new Set(text.match(/[\w$]+/g));
  return [...names].some((name) =>
    membersOf(scope)
      .get(name)
      ?.some(
        ({ kind, start, text }) =>
          kind === "inc_statement" ||
          (text === "1" && /\+= ?$/.test(scope.file.text.slice(start - 3, start))),
      ),
  );
}

const members = new WeakMap<Scope, Map<string, SourceRange[]>>();

/** What a function assigns, by the last name of the target. */
export function membersOf(scope: Scope): Map<string, SourceRange[]> {
  const known = members.get(scope);
  if (known) return known;
  const values = new Map<string, SourceRange[]>();
  for (const { target, value } of scope.assignments) addTo(values, lastName(target.text), value);
  members.set(scope, values);
  return values;
}

function stepBack(span: SourceRange, program: Program): SourceRange[] {
  const { scope, text } = span;
  if (isContainer(span)) return [];
  if (/member_expression|attribute|subscript/.test(span.kind)) {
    const member = lastName(text.replace(/\]$/, ""));
    const given = membersOf(scope).get(member)?.slice(0, 8) ?? [];
    const shorthand = program.variable({ name: member, scope })?.values ?? [];
    return given.length > 0 ? given : shorthand;
  }
  const helpers = within(scope.calls, span).flatMap((call) => program.callees(call));
  if (helpers.length > 0) return helpers.flatMap(({ returns }) => returns);
  return program.variablesIn(span).flatMap(({ values }) => values.slice(0, 8));
}
