/**
 * The page's only script. It fetches the page again and changes what differs, which keeps the focus and typed text.
 * Unlike a reload, a fetch that fails leaves a page that can say so. All else works without it.
 */
export const SCRIPT = `
const RENEW_MS = 3000;
const ANSWER_MS = 8000;
const TYPING_MS = 150;
const { body } = document;
const byId = (id) => document.getElementById(id);
let isPaused = "paused" in body.dataset;
let timer;
let latest = 0;

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh) || old.nodeName === "NOSCRIPT") return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.data = fresh.data);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.forEach((node, index) => (olds[index] ? patch(olds[index], node) : old.append(node)));
  for (const node of olds.slice(news.length)) node.remove();
}

function show(fresh) {
  const focused = document.activeElement?.getAttribute("href");
  patch(body, fresh.body);
  document.title = fresh.title;
  if (focused && document.activeElement?.getAttribute("href") !== focused)
    [...document.links].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

function showStale(headline, level, text) {
  const explanation = "What you see is from " + body.dataset.at + " UTC. " + text;
  if (byId("stale").textContent === explanation) return;
  body.className = "stale";
  byId("headline").textContent = headline;
  byId("headline").parentNode.className = level;
  byId("stale").textContent = explanation;
  byId("stale").className = "note " + level;
  document.title = headline + " · stagemerge";
}

function showPaused() {
  showStale("This page is paused", "plain", "Press Resume to renew it.");
  byId("pause").textContent = "Resume";
}

async function fetchPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(ANSWER_MS) });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  // A proxy answers for a worker that is gone with a page of its own.
  return fresh.getElementById("headline") && fresh;
}

async function renew() {
  clearTimeout(timer);
  const turn = ++latest;
  const fresh = await fetchPage().catch(() => null);
  if (turn !== latest) return;
  if (fresh) show(fresh);
  else showStale("The worker does not answer", "down", "The worker has stopped, hangs or cannot be reached. This page keeps trying.");
  if (isPaused) showPaused();
  else timer = setTimeout(renew, RENEW_MS);
}

function renewSoon(millis) {
  clearTimeout(timer);
  latest++;
  timer = setTimeout(renew, millis);
}

function search(event) {
  event.preventDefault();
  const given = [...new FormData(byId("search").form)].filter(([, value]) => value !== "");
  history.replaceState(null, "", "?" + new URLSearchParams(given) + "#tables");
  renewSoon(TYPING_MS);
}

document.addEventListener("input", search);
document.addEventListener("submit", search);
document.addEventListener("click", ({ target }) => {
  if (target.id !== "pause") return;
  isPaused = !isPaused;
  target.textContent = "Pause";
  if (!isPaused) return renewSoon(0);
  clearTimeout(timer);
  latest++;
  showPaused();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !byId("search") || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
// A browser runs the timers of a hidden tab late, or not at all.
document.addEventListener("visibilitychange", () => document.hidden || isPaused || renewSoon(0));
if (isPaused) showPaused();
else renewSoon(RENEW_MS);
`;
