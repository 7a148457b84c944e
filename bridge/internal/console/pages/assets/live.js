// Keeps the page up to date, follows its filters without loading it anew, and says when the bridge does not answer.
"use strict";

const page = document.getElementById("page");
const root = document.documentElement;
const period = () => Number(page.dataset.refresh);

let timer, request;
let shownAt = Date.now();

function prepare(element) {
  localizeTimes(element);
  labelAxes(element);
}

function setLost(why) {
  root.dataset.link = why ? "lost" : "live";
  document.getElementById("lost").hidden = !why;
  const asOf = localMoment(new Date(document.getElementById("updated").dateTime));
  const detail = why ? `${why} What you see is from ${asOf}. It keeps trying; if this lasts, check that the bridge is running.` : "";
  const line = document.getElementById("lost-detail");
  if (line.textContent !== detail) line.textContent = detail; // a screen reader reads each change
}

// refresh shows what the bridge has for the present URL, and reports whether it did. Asked is true if the reader has changed the URL.
async function refresh(asked) {
  clearTimeout(timer);
  request?.abort();
  const mine = (request = new AbortController());
  root.toggleAttribute("data-loading", Boolean(asked));
  // A late answer is still taken, so that a slow link shows something.
  const late = setTimeout(() => setLost("Its answer is late."), 2 * period());
  try {
    const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(6 * period())]);
    const response = await fetch(location.href, { signal, headers: { "Outvane-Refresh": "1" } });
    const doc = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = doc.getElementById("page");
    if (response.redirected || response.status === 401 || (fresh && fresh.dataset.assets !== page.dataset.assets)) {
      location.reload(); // to sign in again, or for a new release's style and scripts
    } else if (!fresh) {
      setLost(`The answer has the status ${response.status}, and is no page.`);
    } else {
      prepare(fresh);
      morph(page, fresh);
      drawCursor();
      document.title = doc.title;
      shownAt = Date.now();
      setLost("");
      return true;
    }
  } catch {
    if (!mine.signal.aborted) setLost("It does not answer.");
  } finally {
    clearTimeout(late);
    if (request === mine) {
      root.removeAttribute("data-loading");
      schedule();
    }
  }
  return false;
}

function schedule() {
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, period());
}

// A page that was hidden, or whose machine slept, is not live until it has been refreshed.
function checkAge() {
  if (root.dataset.link === "live" && Date.now() - shownAt > 3 * period()) root.dataset.link = "old";
}

// follow shows a URL that a link or the browser's history has given. Its filters replace what was typed.
async function follow() {
  clearTimeout(typing);
  if (!(await refresh(true))) return;
  document.getElementById("filters")?.reset();
  const target = document.getElementById(location.hash.slice(1));
  const top = target?.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight / 2) target.scrollIntoView();
}

let typing;

function filter(form) {
  clearTimeout(typing);
  const url = new URL(form.action);
  url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", url);
  refresh(true);
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Only a secure page has the clipboard. On another, the command is left selected.
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected";
}

document.addEventListener("input", (event) => {
  const form = event.target.closest("#filters");
  clearTimeout(typing);
  if (form) typing = setTimeout(filter, 200, form);
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "filters") return;
  event.preventDefault();
  filter(event.target);
});

document.addEventListener("click", (event) => {
  const popup = document.querySelector(".popup[open]");
  if (popup && !popup.contains(event.target)) popup.open = false;
  if (event.target.matches("[data-copy]")) copy(event.target);
  const link = event.target.closest("main a");
  if (link?.pathname !== location.pathname || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  follow();
});

document.addEventListener("keydown", (event) => {
  const popup = document.querySelector(".popup[open]");
  const search = document.getElementById("search");
  if (event.key === "Escape" && popup) {
    popup.open = false;
    popup.querySelector("summary").focus();
  } else if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("visibilitychange", () => {
  checkAge();
  if (document.hidden) schedule();
  else refresh();
});

addEventListener("popstate", follow);
setInterval(checkAge, 1000);
prepare(page);
setLost("");
schedule();
