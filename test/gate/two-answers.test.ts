import { expect, test } from "vitest";
import { answerApproval, pendingApprovals } from "../../src/guard/approvals/approvals.js";
import type { Approval } from "../../src/guard/approvals/decisions.js";
import { guardOver, text } from "../support/guard.js";

test("of two answers that race, both are told the one that stands", async () => {
  const config = { tools: { send: { policy: "ask" } } };
  const guarded = await guardOver({ mail: { tools: { send: () => text("Sent.") }, config } });
  await guarded.call("alice", "send");
  const [request] = await pendingApprovals(guarded.vault);
  const both = await Promise.all(
    (["deny", "allow_once"] as const).map((decision) =>
      answerApproval(guarded, request as Approval, decision, "at a terminal"),
    ),
  );
  expect(both.map((standing) => standing?.answer.decision)).toEqual(["deny", "deny"]);
});
