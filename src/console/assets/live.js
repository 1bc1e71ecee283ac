// Keeps the waiting calls current. Every page works without it.

const POLL_MS = 1000;
/** Longer than a double click, so that a click meant for something else allows nothing. */
const SETTLE_MS = 600;

const title = document.title;
const count = document.getElementById("count");
const offline = document.getElementById("offline");
const list = document.getElementById("waiting");
let unsettledAt = performance.now();

function poll() {
  // Unlike `fetch`, this gives a parsed document, so no text is ever turned into markup here.
  const request = new XMLHttpRequest();
  request.open("GET", document.body.dataset.live);
  request.responseType = "document";
  request.timeout = 10 * POLL_MS;
  request.onloadend = () => {
    if (request.status === 403) return location.reload();
    const fresh = request.response?.getElementById("waiting");
    offline.hidden = Boolean(fresh);
    if (fresh) show(fresh);
    setTimeout(poll, document.hidden ? 5 * POLL_MS : POLL_MS);
  };
  request.send();
}

/** New calls go last and settled ones keep their place, so that no button moves under the pointer. */
function show(fresh) {
  const total = Number(fresh.dataset.count);
  count.textContent = total || "";
  document.title = total ? `(${total}) ${title}` : title;
  if (!list) return;
  const calls = new Map([...fresh.children].map((call) => [call.id, call]));
  for (const shown of list.children) {
    const current = calls.get(shown.id);
    calls.delete(shown.id);
    if (current) shown.querySelector("time").replaceWith(current.querySelector("time"));
    if (current || fresh.children.length === total) {
      shown.classList.toggle("settled", !current);
      shown.querySelector("fieldset").disabled = !current;
    }
  }
  if (calls.size === 0 || "only" in list.dataset) return;
  list.append(...calls.values());
  unsettledAt = performance.now();
}

addEventListener("focus", () => {
  unsettledAt = performance.now();
});
addEventListener("submit", (event) => {
  if (event.submitter?.matches(".allows") && performance.now() - unsettledAt < SETTLE_MS)
    event.preventDefault();
});
poll();
