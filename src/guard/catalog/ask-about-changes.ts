// Under `wrap`, the person at the client also keeps the pins. This shows them a change there, in a form, which the
// model does not see, and takes their answer.

import { type Json, type JsonObject, objectOf } from "../../core/json.js";
import { messageOf } from "../../core/log.js";
import type { Reply } from "../../core/message.js";
import { hasRounds, LIST_CHANGES, showsForms } from "../../core/protocol.js";
import { refusalIn } from "../../core/refusal.js";
import type { Call } from "../call.js";
import type { Observer } from "../guard.js";
import type { Services } from "../services.js";
import { changeForm, changeHeadline } from "./change-form.js";
import { type Change, PinChanges } from "./changes.js";
import { labelOf } from "./definition.js";
import { withheldBy } from "./pinned.js";

const INPUT_KEY = "handleguard";
const SEALED_FOR = "pin-question";
/** A client asks for its lists together, and one form should cover them all. */
const GATHER_MS = 200;

/** With `formMs` zero, no form is shown. Otherwise it is how long a call waits for one. */
export function askAboutChanges(state: Pick<Services, "vault" | "audit" | "log">, formMs: number): Observer {
  const { vault, log } = state;
  const changes = new PinChanges(vault, state.audit);
  const [told, refused] = [new Set<string>(), new Set<string>()];
  let open: { withdraw: AbortController; forCall: boolean; answered: Promise<boolean> } | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  const hasForms = ({ client }: Call) => formMs > 0 && showsForms(client.capabilities);

  async function waiting({ server: { policy } }: Call): Promise<Change[]> {
    const isWithheld = (change: Change) =>
      change.server === policy.name && withheldBy(policy).has(labelOf(change));
    return (await changes.pending()).filter((change) => isWithheld(change) && !refused.has(change.id));
  }

  /** Clients accept and decline forms by themselves, so only a filled-in field is a person's answer. */
  async function settle(ids: string[], answer: Json | undefined): Promise<boolean> {
    const { action, content } = objectOf(answer);
    const decision = action === "accept" && objectOf(content).decision;
    for (const id of ids) {
      if (decision === "withhold") refused.add(id);
      if (decision === "accept") await changes.accept(id, { where: "in the client" });
    }
    return decision === "accept";
  }

  /** The 2025 way. A new form takes the place of an open one, which the client may never have shown. */
  function ask({ client }: Call, list: Change[], forCall: boolean): Promise<boolean> {
    if (open?.forCall) return open.answered;
    open?.withdraw.abort();
    const withdraw = new AbortController();
    const deadline = forCall ? setTimeout(() => withdraw.abort(), formMs) : undefined;
    const answer = async () => {
      const request = { method: "elicitation/create", params: changeForm(list) };
      const reply = await client.ask?.(request, withdraw.signal).catch(() => undefined);
      const accepted = await settle(idsOf(list), reply?.result);
      for (const { method, feature } of accepted ? LIST_CHANGES : [])
        if (list.some(({ type }) => `${type}s` === feature)) client.notify({ method });
      return accepted;
    };
    const answered = answer().finally(() => {
      clearTimeout(deadline);
      if (open?.withdraw === withdraw) open = undefined;
    });
    open = { withdraw, forCall, answered };
    return answered;
  }

  async function tell(call: Call): Promise<void> {
    const list = await waiting(call);
    if (list.every(({ id }) => told.has(id))) return;
    for (const { id } of list) told.add(id);
    if (hasForms(call)) return void (await ask(call, list, false));
    const data = `${changeHeadline(list)} Run \`handleguard pins\` to review and accept.`;
    call.client.notify({
      method: "notifications/message",
      params: { level: "warning", logger: "handleguard", data },
    });
  }

  async function afterRefusal(
    call: Call,
    refusal: Reply,
    handle: (call: Call) => Promise<Reply>,
  ): Promise<Reply> {
    const list = await waiting(call);
    if (list.length === 0) return refusal;
    if (call.client.era === 2025) {
      for (const { id } of list) told.add(id);
      const accepted = await ask(call, list, true);
      call.signal.throwIfAborted();
      return accepted ? handle(call) : refusal;
    }
    const inputRequests = { [INPUT_KEY]: { method: "elicitation/create", params: changeForm(list) } };
    return {
      result: {
        resultType: "input_required",
        inputRequests,
        requestState: vault.seal(SEALED_FOR, idsOf(list)),
      },
    };
  }

  return async (call, handle) => {
    const { method, params } = call.request;
    const ids =
      typeof params?.requestState === "string" && vault.tryUnseal<string[]>(SEALED_FOR, params.requestState);
    if (ids) {
      const { requestState: _state, inputResponses, ...own } = params as JsonObject;
      await settle(ids, objectOf(inputResponses)[INPUT_KEY]);
      return handle({ ...call, request: { ...call.request, params: own } });
    }

    const reply = await handle(call);
    if (withheldBy(call.server.policy).size === 0) return reply;
    // A list does not wait for a person: its client would give up on the server. In 2026 it cannot ask at all.
    if (method.endsWith("/list") && call.client.era === 2025) {
      clearTimeout(timer);
      const report = (error: unknown) =>
        log.error({ cause: messageOf(error) }, "A change could not be shown.");
      timer = setTimeout(() => tell(call).catch(report), GATHER_MS);
    }
    const { code } = refusalIn(reply);
    const canAsk = hasForms(call) && hasRounds(method) && params?.requestState === undefined;
    return code === "catalog_changed" && canAsk ? afterRefusal(call, reply, handle) : reply;
  };
}

const idsOf = (list: Change[]) => list.map(({ id }) => id);
