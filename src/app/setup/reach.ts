import { fetchCatalog } from "../../scan/targets/catalog.js";
import { MissingValue } from "../../scan/targets/client-variables.js";
import type { ServerEntry } from "../../scan/targets/clients.js";
import { explainFailure, httpStatusOf } from "../../scan/targets/connect.js";
import { isSwitchedOff } from "../../scan/targets/dialects.js";
import { asStartedByClient } from "./clients.js";
import { type Proposal, propose, proposeUnseen } from "./propose.js";
import { commandLineOf } from "./wrapping.js";

const NEEDS_A_CLIENT =
  "It wants a sign-in, and its issuer does not let handleguard register. Register an OAuth client there, " +
  "and wrap it by hand with --client-id and --client-secret-env, or send a token in a header.";

/** Starts or contacts a server. It has a `failure` if `wrap` would not reach it either. */
export async function reach(server: ServerEntry, timeout?: number): Promise<Proposal & { failure?: string }> {
  const unseen = (why: string) => proposeUnseen(commandLineOf(server.entry), why);
  if (isSwitchedOff(server.entry)) return unseen("It is switched off.");
  try {
    // `wrap` is not told which HTTP transport a server has, and finds out.
    const untyped = { ...server, entry: { ...server.entry, type: null } };
    return propose((await fetchCatalog(asStartedByClient(untyped), timeout)).tools, true);
  } catch (error) {
    const why = explainFailure(error);
    // What a failing server wrote may hold its secrets, and this goes into a file.
    const proposal = unseen(why.replace(/\.?( It wrote: .*)?$/, "."));
    // The client fills in a wrapped entry's variables just as it did before.
    if (error instanceof MissingValue) return proposal;
    const address = httpStatusOf(error) === 401 && asStartedByClient(server);
    if (!address || !("url" in address) || new Headers(address.headers).has("authorization"))
      return { ...proposal, failure: `It could not be reached. ${why}` };
    const { offersRegistration } = await import("../../auth/outbound/oauth/authorize.js");
    return (await offersRegistration(address.url)) ? proposal : { ...proposal, failure: NEEDS_A_CLIENT };
  }
}
