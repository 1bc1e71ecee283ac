// A 2025 server fails a call with -32042 until the user has visited a link. The 2026 era has `input_required` for that.
import { arrayOf, objectOf } from "../../core/json.js";
import { INTERNAL_ERROR, type Invocation, MISSING_CAPABILITY, type Reply } from "../../core/message.js";
import { hasRounds, opensLinks } from "../../core/protocol.js";
import type { ClientProfile } from "../peer.js";

export const URL_ELICITATION_REQUIRED = -32042;
const KEY = "link-";

/** No state is needed: the server has not run the call, so the next round sends it afresh. */
export function withLinksAsked(reply: Reply, { method }: Invocation, { capabilities }: ClientProfile): Reply {
  if (reply.error?.code !== URL_ELICITATION_REQUIRED) return reply;
  const data = objectOf(reply.error.data);
  const links = arrayOf(data.elicitations)
    .map(objectOf)
    .filter(({ url }) => typeof url === "string");
  if (links.length > 0 && hasRounds(method) && opensLinks(capabilities)) {
    const inputs = links.map(({ url, message = "" }, at) => [
      `${KEY}${at + 1}`,
      { method: "elicitation/create", params: { mode: "url", url, message } },
    ]);
    return { result: { resultType: "input_required", inputRequests: Object.fromEntries(inputs) } };
  }
  // The user can still open the link by hand.
  const message = [reply.error.message, ...links.map(({ url }) => `The user must first open ${url}`)].join(
    "\n",
  );
  if (opensLinks(capabilities)) return { error: { code: INTERNAL_ERROR, message, data } };
  const requiredCapabilities = { elicitation: { url: {} } };
  return { error: { code: MISSING_CAPABILITY, message, data: { ...data, requiredCapabilities } } };
}

/** The reply to a round in which the user turned a link down. Sent on, it would only ask them again. */
export function declinedLink({ params }: Invocation): Reply | undefined {
  if (params?.inputResponses === undefined) return undefined;
  const isDeclined = Object.entries(objectOf(params.inputResponses)).some(
    ([key, response]) => key.startsWith(KEY) && objectOf(response).action !== "accept",
  );
  const message = "The user did not open the link that the server asked for, so the call did not run.";
  return isDeclined ? { error: { code: INTERNAL_ERROR, message } } : undefined;
}
