import type { Catalog } from "../core/protocol.js";
import { Refusal } from "../core/refusal.js";
import { runSliced } from "../core/slices.js";
import { commit, read } from "../store/commit.js";
import type { Snapshot } from "../store/transaction.js";
import { classifyCall } from "./classify.js";
import { type Context, contextOf, keysOf, record, type Subject } from "./context.js";
import { decide } from "./decide.js";
import type { Answer } from "./request-state.js";
import type { Services } from "./services.js";
import { refuseCaller } from "./tool-rules.js";

/** A call that may run, or that waits for a person if it has a `hold`. */
export type Admitted = Awaited<ReturnType<typeof admit>>;

/** The call's context, and what the store holds under the keys that it names. */
export async function readContext(services: Services, subject: Subject, tools?: Catalog, answer?: Answer) {
  const { vault, policy } = services;
  const classified = await classifyCall(policy, subject.server.policy, subject.request, tools);
  refuseCaller(classified.toolPolicy, subject.principal);
  const context = await runSliced(contextOf(services, subject, classified, answer));
  return { context, snapshot: await read(vault, await runSliced(keysOf(vault, context))) };
}

/** Decides on a call. An ordinary one has nothing to commit yet, so this does not go to the store again. */
export async function admit(services: Services, context: Context, snapshot: Snapshot) {
  const { outcome, events } = await commit(services.vault, snapshot, (tx) => runSliced(decide(tx, context)));
  for (const fields of events) record(services, context, fields.event, fields);
  if (outcome instanceof Refusal) throw outcome;
  return { context, snapshot, ...outcome };
}
