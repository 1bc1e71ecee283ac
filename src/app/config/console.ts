import * as z from "zod";
import type { AuthSettings } from "../../auth/inbound/authenticator.js";
import { HOUR } from "../../core/duration.js";
import { allowRule, issuerProblems, scopeList } from "./auth.js";
import { duration, flag, keyword, name, oneOrMany, section } from "./fields.js";

const signIn = z.strictObject({
  clientId: name.describe("The console's client id at the issuer."),
  clientSecret: name.optional().describe("Its secret. Leave it out for a public client."),
  authMethod: keyword("basic", "post").optional().describe("Where the secret goes. Default: basic."),
  issuer: name.optional().describe("Which issuer, where `auth` names several."),
  scopes: scopeList.default(["profile"]).describe("What to ask for besides `openid`."),
});

/** The top-level `console` key. */
export const consoleSchema = section(
  z.strictObject({
    enabled: flag.default(true).describe("Whether `serve` serves the console, under /console."),
    signIn: signIn
      .optional()
      .describe("Lets people sign in through the issuer. Default: one-time codes only."),
    operators: oneOrMany(allowRule)
      .default([])
      .describe("Who sees and answers for every user. The rules are those of a server's `allow`."),
    session: duration.default(8 * HOUR).describe("How long a sign-in lasts."),
  }),
).describe("The web console.");

export type ConsoleSettings = z.output<typeof consoleSchema>;

/** Settings that could never work, given `auth`. Paths start at `console`. */
export function consoleProblems(auth: AuthSettings, { signIn, operators }: ConsoleSettings) {
  const problems = issuerProblems(auth, operators).map(({ path, message }) => ({
    path: ["operators", ...path],
    message,
  }));
  for (const [index, { serviceAccounts }] of operators.entries()) {
    const message = "cannot be operators, since only people sign in to the console";
    if (serviceAccounts) problems.push({ path: ["operators", index, "serviceAccounts"], message });
  }
  if (signIn && auth.issuers.length === 0) {
    problems.push({
      path: ["signIn"],
      message: "needs `auth.issuer`. Without one, people sign in with a code",
    });
  } else if (signIn) {
    for (const { message } of issuerProblems(auth, [{ issuer: signIn.issuer }])) {
      problems.push({ path: ["signIn"], message });
    }
  }
  return problems;
}
