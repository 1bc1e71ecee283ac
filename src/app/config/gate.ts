import * as z from "zod";
import { DESTINATION_HELP, parseDestination } from "../../guard/gate/allow-list.js";
import { argumentSchema } from "./argument-schema.js";
import { compiledFrom } from "./as-written.js";
import { duration, flag, keyword, name, oneOrMany } from "./fields.js";

const destination = z.union([z.string(), z.number()], DESTINATION_HELP).transform((entry, context) => {
  const parsed = parseDestination(String(entry));
  if (!parsed) context.addIssue({ code: "custom", message: DESTINATION_HELP });
  return parsed ? compiledFrom(entry, parsed) : z.NEVER;
});

/** Any other pattern, or a list of names, would be taken for one name and match nothing. */
export const toolPattern = z
  .string()
  .regex(
    /^(?!\.\*|.*[_-]\.\*)[^?[\]{}()|^$+,;\\]+$/,
    "must be one tool's name, where only * stands for other characters",
  );

const effect = keyword("local", "outward", "consequential").optional();

/** The gate's keys in a server's entry. */
export const serverGateFields = {
  effect: effect.describe("The effect of its calls that are not reads."),
  private: flag.optional().describe("Whether its results are private."),
};

/** The gate's keys in a tool's entry. */
export const toolGateFields = {
  effect: effect.describe("The effect of every call of this tool."),
  private: flag.optional().describe("Whether its results are private."),
  outsider: flag.optional().describe("Whether its results are text that others can write."),
  policy: keyword("ask", "allow", "deny")
    .optional()
    .describe(
      "Always ask a person, never ask, or refuse and hide this tool. Under a wider `deny`, `allow` leaves the gate on.",
    ),
  arguments: argumentSchema.optional(),
  destinations: oneOrMany(destination)
    .optional()
    .describe("The addresses, hosts, accounts and folders that calls may be aimed at. Any other asks."),
};

export const watchOnly = flag
  .default(false)
  .describe("Record what the gate and the bindings would have refused, and let it through.");

export const unattended = oneOrMany(
  z
    .strictObject({
      users: oneOrMany(name).optional().describe("The subjects that have nobody at the client."),
      groups: oneOrMany(name).optional().describe("Groups whose members have nobody at the client."),
      serviceAccounts: oneOrMany(name)
        .optional()
        .describe("Service accounts, which never have anybody there."),
      approvers: oneOrMany(name)
        .optional()
        .describe("Who may answer for them. Without approvers, a held call is refused at once."),
      approverIssuer: name
        .optional()
        .describe("The approvers' issuer. Default: the caller's, and for a service account the only one."),
      wait: duration.optional().describe("How long a held call waits for an approver."),
    })
    .superRefine(({ users, groups, serviceAccounts, approvers, approverIssuer, wait }, context) => {
      const complain = (message: string, ...path: string[]) =>
        context.addIssue({ code: "custom", message, path });
      if (!users && !groups && !serviceAccounts)
        complain("must name `users` or `groups`, or `serviceAccounts`");
      if (approverIssuer && !approvers) complain("needs `approvers`", "approverIssuer");
      if (wait !== undefined && !approvers) complain("needs `approvers` to wait for", "wait");
      if (approvers?.some((approver) => users?.includes(approver)))
        complain("must not name one of the unattended users", "approvers");
    })
    .transform(({ wait, ...entry }) => ({ ...entry, waitMs: wait })),
)
  .optional()
  .describe("Principals whose client is never asked.");
