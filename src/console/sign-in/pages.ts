import { type AppContext, pathTo } from "../context.js";
import { type Html, html } from "../html.js";
import { noticeOf, standalonePage } from "../layout.js";

export function signInPage(
  app: AppContext,
  {
    issuer,
    next,
    problem,
    triedCode,
  }: { issuer?: string; next: string; problem?: string; triedCode?: boolean },
): Html {
  const action = pathTo(app, "sign-in", next ? { next } : {});
  const source =
    app.host === "console"
      ? html`It is in the terminal that runs <code>handleguard console</code>.`
      : html`The operator makes one with <code>handleguard console code USER</code>.`;
  const codeFirst = !issuer || triedCode;
  const byCode = html`<form method="post" action="${action}" class="stack">
    <label for="code">One-time code</label>
    <input id="code" name="code" class="mono" placeholder="0000-0000-0000-0000" required autocomplete="one-time-code"
      autocapitalize="off" spellcheck="false" aria-describedby="source" ${codeFirst && html`autofocus`}>
    <p id="source" class="hint">${source}</p>
    <button class="${codeFirst && "primary"}">Sign in</button>
  </form>`;
  const byIssuer =
    issuer &&
    html`<form method="post" action="${action}" class="stack">
      <button ${!codeFirst && html`class="primary" autofocus`}>Continue with ${new URL(issuer).host}</button>
    </form>
    <details ${codeFirst && html`open`}><summary>Use a one-time code</summary>${byCode}</details>`;
  return standalonePage(app, "Sign in", [
    problem && noticeOf({ tone: "bad", text: problem }),
    byIssuer || byCode,
  ]);
}

export function redirectingPage(app: AppContext, to: URL): Html {
  return standalonePage(app, "Signing in", html`<p>On the way to <a href="${to.href}">${to.host}</a>…</p>`);
}
