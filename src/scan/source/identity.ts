import type { Draft } from "../finding.js";
import { splitWords } from "../infer/words.js";
import type { Analysis } from "./analysis.js";
import { traceUnchecked } from "./checks.js";
import { type Choice, choicesIn, isCredential, usesOwnGrant } from "./choices.js";
import { keepsValue, type Ownership } from "./ownership.js";
import { at, placeOf } from "./place.js";
import type { Program } from "./program.js";
import { reachable } from "./reachable.js";
import {
  type Assignment,
  accessPathOf,
  addTo,
  type Extent,
  lastName,
  mentionsIn,
  type Reference,
  type SourceRange,
  within,
} from "./syntax.js";

const IDENTITY =
  /^((user|account|tenant|customer|mailbox)( \w+)?( (id|email|name|alias|address|key))?|email( address)?|username|userid|(owner|patient|employee|member|student) (id|email)|(as|for|target|acting|impersonate) (user|account|email)( id| email)?|on behalf of)$/;
const NOT_IDENTITY = /^(user|account|tenant|customer|mailbox) (?!id$|email$|name$|alias$|address$|key$)\w+$/;
const LOGIN = /(password|\bhost(name)?)\W*$/i;
const VERIFIED =
  /auth_?info|^(req|request)\.(auth|user)\b|get_access_token|claims|principal|TokenInfo|\.getStore\(|current_?user|authenticated|verified|caller|(user|identity|subject)\w*From(Context|Ctx|Token)/i;
/** What makes a path or a key of a name. */
const MAKES_KEY =
  /^(resolve|Path|joinpath|with_suffix|replace(All)?|sub|upper|toUpper(Case)?|quote|encodeURIComponent|PathEscape|basename|Base|Clean|eq)$/i;
const PLAIN_PATH = /^[\w$.]+(\[["']\w+["']\])?$/;
/** Arguments that name a person, and select that person's credentials or data whoever is calling. */
export function checkIdentity(
  { program, flows, entries, running, stores, transport }: Analysis,
  { isWritten, isDerived }: Ownership,
): Draft[] {
  const named = program.scopes.flatMap(({ mentions }) => {
    const written = mentions.filter(isWritten);
    // Beside a password or a host, a user's name is part of a login that the caller brings.
    if (written.some((one) => LOGIN.test(accessPathOf(one)))) return [];
    return written.filter((one) => namesPerson(one, program));
  });
  if (named.length === 0) return [];
  const verified = flows.trace({
    starts: flows.withResults(program.mentionsLike(VERIFIED)).filter((one) => !isDerived(one)),
    held: "context",
  });
  const chosen = flows.trace({
    starts: named,
    consumes: (call) => !keepsValue(call, program) && !MAKES_KEY.test(call.method),
  });
  const isChosen = (span: Extent) => chosen.in(span).length > 0;
  const isVerified = (span: Extent) => verified.in(span).length > 0;

  /** The caller takes the argument's place, and not only where the argument was left out. */
  const replaces = ({ target, value, form }: Assignment) =>
    form !== "entry" &&
    PLAIN_PATH.test(target.text) &&
    isChosen(target) &&
    isVerified(value) &&
    !isChosen(value) &&
    !isFallback(target);
  const isUnchecked = traceUnchecked(entries, program, {
    // Also inside a call such as `allowed.includes(account)`.
    isSubject: (span) => isChosen(span) || mentionsIn(span).some(chosen.holds),
    isCaller: isVerified,
    // The person may be a member of an object that is passed on.
    carries: ({ args }) =>
      args.some((arg) => isChosen(arg) || mentionsIn(arg).some(isWritten) || arg.kind === "identifier"),
    others: ({ assignments }) => assignments.filter(replaces).map(({ target }) => target),
  });

  const ownGrant = usesOwnGrant(program);
  const choices = [
    ...stores.flatMap(({ name, global, accesses }) =>
      global && !isCredential(name) && !/cache/i.test(name) && accesses.some(({ use }) => use === "write")
        ? accesses.filter(({ use }) => use !== "write").map(({ key }) => ({ name, key, credentials: false }))
        : [],
    ),
    ...[...running].flatMap((scope) => [...choicesIn(scope, program, ownGrant)]),
  ].filter(
    ({ key, call }: Choice) =>
      isChosen(key) &&
      isUnchecked(key) &&
      !(call?.args ?? [key]).some((arg) => verified.in(arg).some((one) => !chosen.holds(one))),
  );
  return report(choices, program, transport);
}

/** Whether an assignment follows `if not user:` or its like, or is made with `??=`. */
function isFallback({ scope, start, end, text }: SourceRange): boolean {
  const test = within(scope.conditions, { scope, start: start - 120, end: start }).at(-1)?.text ?? "";
  const isAbsent = test.includes(text) && /^\(?(!|not )|(is|===?) (None|null|undefined|"")/.test(test);
  return isAbsent || /^ *(\?\?|\|\|)=/.test(scope.file.text.slice(end, end + 5));
}

/** By its variable, its last member or the key that it is read with: `user_id`, `args.email`, `args.get(USER_ID)`. */
function namesPerson(mention: Reference, program: Program): boolean {
  const path = accessPathOf(mention);
  const isIdentity = (name = "") => {
    const words = splitWords(name)
      .filter((word) => word !== "arg")
      .join(" ");
    return IDENTITY.test(words) && !NOT_IDENTITY.test(words);
  };
  if (isIdentity(lastName(path.replace(/[\])]$/, "")))) return true;
  const [call] = within(mention.scope.calls, { ...mention, end: mention.start + 1 });
  const key = call?.method === "get" ? call.args[0] : undefined;
  return !!key && isIdentity(program.stringAt(key));
}

/** One finding for each store or function, leaving out those that another of them calls. */
function report(choices: Choice[], program: Program, transport: Analysis["transport"]): Draft[] {
  const below = reachable(
    choices.flatMap(({ call }) => (call ? program.callees(call) : [])),
    program,
  );
  const outermost = choices.filter(({ key }) => !below.has(key.scope));
  const groups = new Map<string, Choice[]>();
  for (const choice of outermost.length > 0 ? outermost : choices) addTo(groups, choice.name, choice);
  return [...groups].map(([name, group]) => {
    const { key, credentials } = group[0] as Choice;
    const others = [...new Set(group.map((choice) => placeOf(choice.key)))].slice(1, 9);
    return {
      rule: "caller-chosen-identity",
      severity: transport === "stdio" ? "low" : transport === "http" && credentials ? "high" : "medium",
      message: `A tool argument tells ${name} whose ${credentials ? "credentials" : "data"} to use, and is never compared with the verified caller.`,
      ...at(key, others.length > 0 ? [`also at ${others.join(", ")}`] : []),
      subject: name,
    };
  });
}
