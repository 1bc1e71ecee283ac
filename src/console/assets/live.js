// Keeps the waiting calls current, and stray clicks from acting. Every page works without it.

const POLL_MS = 1000;
/** Longer than a double click, so that a click meant for something else allows nothing. */
const SETTLE_MS = 600;

const title = document.title;
const count = document.getElementById("count");
const offline = document.getElementById("offline");
const list = document.getElementById("waiting");
const pages = document.getElementById("pages");
const guarded = list ?? document.querySelector("main");
let settling;

function poll() {
  // Unlike `fetch`, this gives a parsed document, so no text is ever turned into markup here.
  const request = new XMLHttpRequest();
  request.open("GET", document.body.dataset.live + (list ? location.search : ""));
  request.responseType = "document";
  request.timeout = 10 * POLL_MS;
  request.onloadend = () => {
    if (request.status === 403) return location.reload();
    const fresh = request.response?.getElementById("waiting");
    offline.hidden = Boolean(fresh);
    if (fresh) show(fresh, request.response.getElementById("pages"));
    setTimeout(poll, document.hidden ? 5 * POLL_MS : POLL_MS);
  };
  request.send();
}

/** New calls go last and settled ones keep their place, so that no button moves under the pointer. */
function show(fresh, freshPages) {
  const total = Number(fresh.dataset.count);
  count.textContent = total || "";
  document.title = total ? `(${total}) ${title}` : title;
  if (!list) return;
  const calls = new Map([...fresh.children].map((call) => [call.id, call]));
  for (const shown of list.children) {
    const current = calls.get(shown.id);
    calls.delete(shown.id);
    if (current) shown.querySelector("time").replaceWith(current.querySelector("time"));
    shown.classList.toggle("settled", !current);
    shown.querySelector("fieldset").disabled = !current;
  }
  if (!pages.isEqualNode(freshPages)) pages.replaceChildren(...freshPages.childNodes);
  if (calls.size === 0) return;
  list.append(...calls.values());
  unsettle();
}

/** The buttons that allow are dimmed until the page has been still for a moment. */
function unsettle() {
  guarded.classList.add("unsettled");
  clearTimeout(settling);
  settling = setTimeout(() => guarded.classList.remove("unsettled"), SETTLE_MS);
}

/** Enter and Space on a button are clicks too. */
function guard(event) {
  const button = event.target.closest("button");
  if (!button) return;
  const isUnsettled = guarded.matches(".unsettled");
  // The second half of a double click would post the form again, or land on the next page and act on another row.
  if (event.detail <= 1 && !(isUnsettled && button.matches(".allows"))) return;
  event.preventDefault();
  const status = button.form?.querySelector(".ignored");
  if (status && isUnsettled)
    status.textContent =
      "That click was ignored, because the page had only just changed. Check, and click again.";
}

unsettle();
addEventListener("focus", unsettle);
guarded.addEventListener("click", guard);
poll();
