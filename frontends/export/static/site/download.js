// Fetching the bot's files before the board shows, with their progress, and again if that fails.

import about from "./about.js";
import { el } from "./parts.js";

const STALLED_MILLISECONDS = 20_000;

const fetched = new Map(); // by path; a second try asks only for the rest
const megabytes = (bytes) => (bytes / 1e6).toFixed(1);

async function fetchFile(path, signal, onbytes) {
  const stall = new AbortController();
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(() => stall.abort(), STALLED_MILLISECONDS);
  };
  signal.addEventListener("abort", () => stall.abort());
  try {
    wait();
    const response = await fetch(new URL(`../${path}`, import.meta.url), { signal: stall.signal });
    if (!response.ok) throw Object.assign(new Error(), { status: response.status });
    const parts = [];
    for (let reader = response.body.getReader(), part; !(part = await reader.read()).done; wait()) {
      parts.push(part.value);
      onbytes(part.value.length);
    }
    const bytes = new Uint8Array(await new Blob(parts).arrayBuffer());
    if (bytes.length !== about.downloads[path]) throw Object.assign(new Error(), { cut: true });
    fetched.set(path, bytes);
  } catch ({ status, cut }) {
    const cause = status ? `the server answered ${status}` : cut ? "it came incomplete" : stall.signal.aborted ? "the download stalled" : "the connection failed";
    throw new Error(`${path} did not arrive: ${cause}`);
  } finally {
    clearTimeout(timer);
  }
}

async function fetchAll(notice) {
  const total = Object.values(about.downloads).reduce((sum, bytes) => sum + bytes);
  let arrived = [...fetched.values()].reduce((sum, bytes) => sum + bytes.length, 0);
  const [words, bar] = [el("span"), Object.assign(el("progress"), { max: total })];
  const show = (bytes) => {
    arrived += bytes;
    bar.value = arrived;
    words.textContent = `Loading the bot: ${megabytes(arrived)} of ${megabytes(total)} MB`;
  };
  show(0);
  notice.replaceChildren(words, bar);
  const all = new AbortController();
  try {
    await Promise.all(Object.keys(about.downloads).filter((path) => !fetched.has(path)).map((path) => fetchFile(path, all.signal, show)));
  } finally {
    all.abort();
  }
  return Object.fromEntries(fetched);
}

/** Gives what `start(files)` does, once that has worked. */
export async function download(start) {
  const notice = document.body.appendChild(el("p.loading"));
  const attempt = async () => start(await fetchAll(notice));
  for (;;) {
    try {
      const started = await attempt().catch(attempt); // most failures pass, so the user hears only of a second
      notice.remove();
      return started;
    } catch (error) {
      const again = el("button.primary", "Try again");
      notice.replaceChildren(el("span", `The bot could not be loaded. ${error.message}.`), again);
      await new Promise((resume) => (again.onclick = resume));
    }
  }
}
