// Keeps the page up to date, and follows links within it, by asking the server for it again.
import { morph } from "./morph.js";

const main = document.getElementById("main");
const toggle = document.getElementById("live");
const stale = document.getElementById("stale");
const interval = 2000;
const patience = 45000;

let timer;
let request;
let updatedAt = new Date();
export let paused = false;

// Updates the page at once. With fresh, the server uses no answer that it had already.
export async function update({ fresh = false } = {}) {
  clearTimeout(timer);
  request?.abort();
  const mine = (request = new AbortController());
  const began = performance.now();
  let trouble;
  try {
    const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(patience)]);
    trouble = await load(await fetch(location.href, { cache: fresh ? "reload" : "default", signal }));
  } catch {
    if (mine.signal.aborted) return;
    trouble = "The agent does not answer.";
  }
  const text = trouble ? `${trouble} This is how things stood at ${updatedAt.toLocaleTimeString()}.` : "";
  if (stale.textContent !== text) stale.textContent = text;
  showState();
  // A page that is slow to make is asked for less often.
  timer = setTimeout(tick, trouble ? interval : Math.min(Math.max(interval, 5 * (performance.now() - began)), 15000));
}

// Gives what went wrong, if anything did.
async function load(response) {
  if (response.status === 401) return "You are signed out: run ejd dashboard, and open the address that it prints.";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const { version } = page.documentElement.dataset;
  if (!version) return `The server answered ${response.status}.`;
  if (version !== document.documentElement.dataset.version) return location.reload();
  if (response.status === 503) return `The cluster cannot be asked (${page.querySelector("#error p").textContent}).`;
  document.title = page.title;
  morph(main, page.getElementById("main"));
  updatedAt = new Date();
  dispatchEvent(new Event("updated"));
}

function tick() {
  const selection = getSelection();
  const copying = !selection.isCollapsed && main.contains(selection.anchorNode);
  if (paused || document.hidden || copying) timer = setTimeout(tick, interval / 4);
  else update();
}

function showState() {
  toggle.textContent = paused ? "Paused" : stale.textContent ? "Offline" : "Live";
  toggle.dataset.state = toggle.textContent;
}

// Shows another view of this page.
export function visit(url, options) {
  history.pushState(null, "", url);
  return update(options);
}

toggle.addEventListener("click", () => {
  paused = !paused;
  showState();
  if (!paused) update();
});

main.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]");
  const plain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!link || !plain || link.pathname !== location.pathname || link.hash || link.hasAttribute("data-reload")) return;
  event.preventDefault();
  const shows = !link.matches(".label") && link.closest("[data-shows]")?.dataset.shows;
  await visit(link.href);
  // After a key press the page stays with the focus.
  if (shows && event.detail > 0) reveal(document.getElementById(shows));
});

function reveal(element) {
  const top = element?.getBoundingClientRect().top;
  if (top > innerHeight - 120) element.scrollIntoView({ block: "nearest" });
  else if (top < 0 && element.id === "jobs") element.scrollIntoView();
}

function search(event) {
  event.preventDefault();
  const filled = [...new FormData(event.target.closest("form"))].filter(([, value]) => value);
  const url = new URL(location.pathname, location.href);
  url.search = new URLSearchParams(filled);
  history.replaceState(null, "", url);
  clearTimeout(timer);
  timer = setTimeout(update, 100);
}
main.addEventListener("input", search);
main.addEventListener("submit", search);

addEventListener("popstate", () => {
  const box = document.getElementById("search");
  if (box) box.value = new URLSearchParams(location.search).get("q") ?? "";
  update();
});

showState();
timer = setTimeout(tick, interval);
