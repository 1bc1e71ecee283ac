import { STYLESHEETS } from "./assets.js";
import { type Content, type Html, html, named } from "./html.js";
import { type Notice, pathTo, type Site, type View, type Visit } from "./site.js";

interface Frame {
  views: readonly View[];
  current: View;
  /** How many calls wait for this viewer. */
  waiting: number;
  notice?: Notice;
}

export function viewPage(visit: Visit, { views, current, waiting, notice }: Frame, content: Content): Html {
  const { name, isOperator, formToken } = visit.viewer;
  const links = views.map(
    (
      view,
    ) => html`<a href="${pathTo(visit, view.path)}" aria-current="${view === current ? "page" : "false"}">
      <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">${view.icon}</svg><span>${view.title}</span>
      ${view.path === "approvals" && html`<span id="count" class="count">${waiting > 0 && waiting}</span>`}
    </a>`,
  );
  const body = html`<body class="app" data-live="${pathTo(visit, "live")}">
    <a class="skip" href="#main">Skip to the page</a>
    <header>
      ${brand(visit)}
      <nav aria-label="Console">${links}</nav>
      <form class="account" method="post" action="${pathTo(visit, "sign-out")}">
        <span class="who">${named(name)}${isOperator && html`<small>Operator</small>`}</span>
        <input type="hidden" name="token" value="${formToken}"><button class="quiet">Sign out</button>
      </form>
    </header>
    <main id="main">
      <h1>${current.title}</h1>
      <p class="about">${current.about}</p>
      <p id="offline" class="notice bad" role="status" hidden>The console cannot be reached, so this page may be out of date.</p>
      ${notice && noticeOf(notice)}
      ${content}
    </main>
    <script type="module" src="${pathTo(visit, "live.js")}"></script>
  </body>`;
  return documentOf(visit, current.title, body);
}

/** For someone who is not signed in, and for errors. */
export function lonePage(site: Site, title: string, content: Content): Html {
  const body = html`<body class="lone">${brand(site)}<main class="card"><h1>${title}</h1>${content}</main></body>`;
  return documentOf(site, title, body);
}

export function noticeOf({ tone, text }: Notice): Html {
  return html`<p class="notice ${tone}" role="alert">${text}</p>`;
}

function brand(site: Site): Html {
  return html`<span class="brand"><img src="${pathTo(site, "icon.svg")}" alt="" width="26" height="26">handleguard</span>`;
}

function documentOf(site: Site, title: string, body: Html): Html {
  return html`<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <meta name="color-scheme" content="light dark">
    <title>${title} · handleguard</title>
    <link rel="icon" href="${pathTo(site, "icon.svg")}">
    ${STYLESHEETS.map((sheet) => html`<link rel="stylesheet" href="${pathTo(site, sheet)}">`)}
  </head>
  ${body}
</html>`;
}
