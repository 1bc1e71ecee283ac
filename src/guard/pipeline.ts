import type { Reply } from "../core/message.js";
import { admit, readContext } from "./admit.js";
import { askPerson } from "./approvals/ask.js";
import type { Call } from "./call.js";
import { pinnedTools } from "./catalog/check.js";
import { releaseReply } from "./reply.js";
import type { Answer } from "./request-state.js";
import { reserveQuota, routeFor, type Sent, send } from "./send.js";
import type { Services } from "./services.js";

/** One call, from the client to the server and back. `answer` is a person's, when the call has waited for one. */
export async function guardCall(services: Services, call: Call, answer?: Answer): Promise<Reply> {
  call.refresh?.();
  const tools = await pinnedTools(services, call);
  if (tools) call.client.checkTransport?.(tools);

  // Name the keys, READ them, and decide.
  const { context, snapshot } = await readContext(services, call, tools, answer);
  const admitted = await admit(services, context, snapshot);
  // These two come before any question, so that no person is asked about a call that cannot run.
  const route = await routeFor(call.server, admitted);
  const freeQuota = await reserveQuota(services, admitted);
  if (admitted.hold) {
    freeQuota?.();
    const asked = await askPerson(services, call, context, admitted.hold);
    return "answer" in asked ? guardCall(services, call, asked.answer) : asked;
  }

  // SEND it. The reply is scanned once, and what follows from it is COMMITTED before the client sees it.
  const scanAndCommit = (sent: Sent) => releaseReply(services, call, admitted, sent);
  try {
    return await send(services, call, admitted, route, scanAndCommit);
  } finally {
    freeQuota?.();
  }
}
