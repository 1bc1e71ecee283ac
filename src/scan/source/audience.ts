import type { Draft } from "../finding.js";
import { at } from "./place.js";
import type { Program } from "./program.js";
import type { CallSite, Scope, SourceRange } from "./syntax.js";

const VERIFIER = /^(JWTVerifier|BearerAuthProvider|expressjwt)$/;
const IMPORTS_VERIFY = /\bverify\b[^;}]{0,200}\}\s*(from|= require\()\s*["']jsonwebtoken/;
const SIGNS = /^(jwt|jsonwebtoken)[\w.]*\.(sign|encode|NewWithClaims)$|^(jose\.)?SignJWT$/i;

/** Tokens that are verified without an audience. */
export function* checkAudience(program: Program): Generator<Draft> {
  const checkedElsewhere = program.scopes.some((scope) => comparesAudience(scope));
  const issuesTokens = program.scopes.some(({ calls }) =>
    calls.some(({ callee }) => SIGNS.test(callee.text.slice(-60))),
  );
  const severity = checkedElsewhere ? "low" : issuesTokens ? "medium" : "high";
  for (const scope of program.scopes) {
    for (const call of scope.calls) {
      const options = verifierOptions(call);
      if (!options) continue;
      const named = options.flatMap((arg) => program.variablesIn(arg).flatMap(({ values }) => values));
      const text = [...options, ...named].map((span) => span.text).join();
      // Claims that are only read, as for the time of expiry, are not verified at all.
      if (/verify_signature["']?\s*[:=]\s*False/.test(text)) continue;
      const skipped = /verify_aud["']?\s*[:=]\s*False|SkipClientIDCheck:\s*true/.test(text);
      if (
        !skipped &&
        (/\baud(ience)?\b|WithAudience|ClientID/.test(text) || options.some((arg) => isOpaque(arg, program)))
      )
        continue;
      if (comparesAudience(scope, call.start)) continue;
      const message =
        "A token is verified without an audience, so one that was issued for another service is accepted.";
      yield { rule: "token-without-audience", severity, message, ...at(call) };
    }
  }
}

/** The arguments in which an audience would be, if the call verifies a JWT or sets up what does. */
function verifierOptions({ callee, method, args, scope: { file } }: CallSite): SourceRange[] | undefined {
  if (VERIFIER.test(method) && args.length > 0) return args;
  if (file.language === "go") {
    if (/^(New)?Verifier(Context)?$/.test(method))
      return args.some(({ text }) => text.includes("oidc.Config{")) ? args : undefined;
    if (callee.text === "jwt.NewParser" && !/ParseUnverified|WithoutClaimsValidation/.test(file.text))
      return args.filter(namesAudience);
    // Only an option can name the audience; the token and the keys come before the options.
    return /^jwt\.Parse(WithClaims|String)?$/.test(callee.text) && args.length >= 2
      ? args.filter(namesAudience)
      : undefined;
  }
  const verifies =
    file.language === "python"
      ? /^(\w+\.)?(py)?jwt\.decode$/i.test(callee.text)
      : method === "jwtVerify" ||
        /^(jwt|jsonwebtoken)\w*(\.default)?\.verify$/i.test(callee.text) ||
        (callee.text === "verify" && IMPORTS_VERIFY.test(file.text.slice(0, 8000)));
  return verifies && args.length >= 2
    ? args.filter(
        ({ kind, text }, index) => index >= 2 || (kind === "keyword_argument" && text.startsWith("options")),
      )
    : undefined;
}

const namesAudience = ({ text }: SourceRange) => /^jwt\.WithAudience|\.\.\.$/.test(text);

/** Options that are put together elsewhere may well hold an audience. */
function isOpaque(arg: SourceRange, program: Program): boolean {
  if (arg.kind === "identifier")
    return !program.variablesIn(arg)[0]?.values.some(({ kind }) => kind === "object");
  return /member_expression|call_expression|splat/.test(arg.kind) || arg.text.includes("...");
}

/** A comparison before the verifying call is of other tokens, or of claims that nobody has checked yet. */
function comparesAudience(scope: Scope, from = 0): boolean {
  const spans = [scope, ...scope.children].flatMap(({ conditions, calls }) => [
    ...conditions,
    ...calls.map(({ callee }) => callee),
  ]);
  return spans.some(({ text, end }) => end > from && /\baud\b|audience/i.test(text));
}
