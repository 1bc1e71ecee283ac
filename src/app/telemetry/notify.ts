import { execFile } from "node:child_process";
import { LRUCache } from "lru-cache";
import { MINUTE } from "../../core/duration.js";
import { type Log, messageOf } from "../../core/log.js";
import { linkTo } from "../../guard/approvals/link.js";
import type { AuditEvent } from "../../store/audit.js";
import { withoutOwnVariables } from "../../store/home.js";

/** An agent in a loop must not be able to flood a person or a channel. */
const MAX_PER_USER_AND_MINUTE = 10;

/** `link` is the request's page in the console, if one is running. */
export type Announce = (pending: AuditEvent, link?: string) => void;
export type FindConsole = () => Promise<string | undefined>;

/** Listens to the audit trail, and announces each call that waits for a person once. */
export function onPendingApproval(announce: Announce, findConsole: FindConsole) {
  const announced = new LRUCache<string, true>({ max: 10_000 });
  const recent = new LRUCache<string, { count: number }>({ max: 10_000, ttl: MINUTE });
  return async (event: AuditEvent): Promise<void> => {
    // Two issuers may use one name.
    const { approval, owner: user = event.user ?? "" } = event;
    if (event.event !== "approval.pending" || !approval || announced.has(approval)) return;
    if (!recent.has(user)) recent.set(user, { count: 0 });
    const sent = recent.get(user) ?? { count: 0 };
    if (++sent.count > MAX_PER_USER_AND_MINUTE) return;
    announced.set(approval, true);
    const consoleUrl = await findConsole().catch(() => undefined);
    announce(event, consoleUrl && linkTo(consoleUrl, approval));
  };
}

/** Made of the server's configured name and the guard's own words, so that no receiver can take it for markup. */
export function noticeFor({ server, approval }: AuditEvent, link = "Run: handleguard approvals"): string {
  return `A call to ${server} waits for approval (request ${approval}). ${link}`;
}

const MAC_SCRIPT = 'display notification (system attribute "NOTICE") with title "handleguard"';
const WINDOWS_SCRIPT =
  "Add-Type -AssemblyName System.Windows.Forms; $icon = New-Object System.Windows.Forms.NotifyIcon; " +
  "$icon.Icon = [System.Drawing.SystemIcons]::Shield; $icon.Visible = $true; " +
  "$icon.ShowBalloonTip(10000, 'handleguard', $env:NOTICE, 'Info'); Start-Sleep 10; $icon.Dispose()";

export function showOnDesktop(log: Log): Announce {
  return (pending, link) => {
    const notice = noticeFor(pending, link);
    const commands: Record<string, [string, string[]]> = {
      darwin: ["osascript", ["-e", MAC_SCRIPT]],
      win32: ["powershell", ["-NoProfile", "-Command", WINDOWS_SCRIPT]],
    };
    const [program, args] = commands[process.platform] ?? ["notify-send", ["--", "handleguard", notice]];
    const env = { ...withoutOwnVariables(process.env), NOTICE: notice };
    execFile(program, args, { env, windowsHide: true, timeout: MINUTE }, (error) => {
      if (error) log.info({ cause: messageOf(error) }, "No desktop notification could be shown.");
    }).unref();
  };
}
