import { type Approval, Approvals } from "../gate/approvals.js";
import type { Decision } from "../gate/question.js";
import type { State } from "../gateway/state.js";

/** Leaves a person's answer for the call to find. False if the question is no longer open. */
export async function answerApproval(
  { vault, audit }: State,
  approval: Approval,
  decision: Decision,
  where: string,
): Promise<boolean> {
  if (!(await new Approvals(vault).decide(approval, decision))) return false;
  const { id, owner, question } = approval;
  const { user, server, action: tool } = question;
  audit.record({
    event: "approval.decided",
    user,
    owner,
    server,
    tool,
    approval: id,
    reason: `${decision}, ${where}`,
  });
  return true;
}
