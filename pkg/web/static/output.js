// Fills the output box from the API: as it comes while the attempt runs, and then with what was kept.
import { paused } from "./live.js";

const limit = 128 * 1024;
const escapes = /\x1b(?:\[[0-?]*[ -\/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))/g;
const controls = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

let shown = {};

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Drops colours and cursor movements, and keeps of a line that redraws itself only its last state.
function plain(text) {
  const lastState = (line) => line.split("\r").findLast(Boolean) ?? "";
  return text.replace(escapes, "").split("\n").map(lastState).join("\n").replace(controls, "\ufffd");
}

function show(box, text, whenEmpty) {
  const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
  const wanted = plain(text) || whenEmpty;
  const had = box.textContent;
  // Appending keeps what the reader has selected.
  if (!wanted.startsWith(had)) box.textContent = wanted;
  else if (wanted !== had) box.append(wanted.slice(had.length));
  if (atEnd) box.scrollTop = box.scrollHeight;
}

async function get(url, signal) {
  const response = await fetch(url, { signal });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

async function follow(box, url, signal) {
  const decoder = new TextDecoder();
  let text = "";
  let drawnAt = 0;
  for (let offset = 0; ; ) {
    const chunk = await (await get(`${url}&offset=${offset}`, signal)).json();
    if (chunk.ended) return;
    const bytes = Uint8Array.from(atob(chunk.data ?? ""), (letter) => letter.charCodeAt(0));
    text = (text + decoder.decode(bytes, { stream: true })).slice(-limit);
    offset = chunk.next;
    // Drawing every chunk of a flood would freeze the page.
    if (bytes.length === 0 || performance.now() - drawnAt > 250) {
      show(box, text, "Waiting for output…");
      drawnAt = performance.now();
    }
    do await sleep(bytes.length > 0 ? 5 : 500);
    while ((paused || document.hidden) && !signal.aborted);
  }
}

async function fill(mine, signal) {
  const { box } = mine;
  try {
    if (box.dataset.live) await follow(box, box.dataset.live, signal);
    const bytes = await (await get(`${mine.url}&tail=${limit}`, signal)).arrayBuffer();
    const cut = bytes.byteLength >= limit ? "[Only the end is shown here. Raw has all that was kept.]\n" : "";
    show(box, cut + new TextDecoder().decode(bytes), "No output.");
  } catch (error) {
    if (signal.aborted) return;
    if (!box.textContent) box.textContent = `The output cannot be read: ${error.message}`;
    mine.failed = true;
  }
}

function sync() {
  const box = document.getElementById("output");
  const url = box?.dataset.output;
  const same = box === shown.box && url === shown.url;
  if (same && !shown.failed) return;
  shown.reading?.abort();
  shown = { box, url, reading: new AbortController() };
  if (!box) return;
  if (!same) box.textContent = "";
  fill(shown, shown.reading.signal);
}

// Whoever starts to read an output keeps it, though a newer run begins.
for (const type of ["focusin", "pointerdown", "wheel"]) {
  const pin = ({ target }) => target.id === "output" && !new URLSearchParams(location.search).has("attempt") && history.replaceState(null, "", target.dataset.page);
  addEventListener(type, pin, { passive: true });
}

addEventListener("updated", sync);
sync();
