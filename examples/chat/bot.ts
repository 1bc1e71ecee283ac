// Approvals in chat. Pass each POST of the webhook to `onWebhook`, and each press of a button to `onPress`.
import { Webhook } from "standardwebhooks";

interface Settings {
  /** The gateway's `url`. */
  gateway: string;
  /** From `handleguard approvals token`. */
  token: string;
  /** The gateway's `approvals.webhookSecret`. */
  secret: string;
  /** Shows `text` as plain text to these people, with a button for each choice. */
  post(message: { id: string; to: string[]; text: string; choices: string[] }): Promise<void>;
}

interface Reply {
  status?: "pending" | "answered";
  user: string;
  approvers?: string[];
  text: string;
  choices: string[];
  error?: string;
}

export function chatBot({ gateway, token, secret, post }: Settings) {
  async function api(path: string, answer?: object): Promise<Reply> {
    const response = await fetch(`${gateway}/api/approvals/${path}`, {
      headers: { authorization: `Bearer ${token}` },
      ...(answer && { method: "POST", body: JSON.stringify(answer) }),
    });
    if (response.status >= 500) throw new Error("The gateway failed. Try again.");
    return (await response.json()) as Reply;
  }

  /** If this throws, answer 500, and the gateway tries again. */
  async function onWebhook(body: string, headers: Record<string, string>) {
    const { approval: id } = new Webhook(secret).verify(body, headers) as { approval: string };
    const { status, user, approvers = [user], text, choices } = await api(id);
    if (status === "pending") await post({ id, to: approvers, text, choices });
  }

  /** `person` is the subject of whoever pressed, as the chat service has verified it. */
  async function onPress(id: string, decision: string, person: string) {
    const { error } = await api(`${encodeURIComponent(id)}/answer`, { decision, onBehalfOf: person });
    return error ?? "Done.";
  }

  return { onWebhook, onPress };
}
