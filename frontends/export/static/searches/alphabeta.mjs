// Alpha-beta over an NNUE. It runs in search-worker.mjs, so the thread that asks for a move stays free.

import { checkWhole, read, section } from "./common.mjs";
import { loadGame } from "./game.mjs";

export async function loadSearch(files) {
  const [game, bytes] = await Promise.all([loadGame(files.rules), files.search ?? read(new URL("./search.wasm", import.meta.url))]);
  const module = await WebAssembly.compile(bytes);
  const about = section(module, "search");
  let [worker, queue] = [await startWorker(module), Promise.resolve()];

  function release() {
    worker?.terminate();
    worker = null;
  }

  async function search(position, job, { signal, report }) {
    worker ??= await startWorker(module);
    const finished = Symbol();
    let [line, onabort] = [];
    const end = await new Promise((resolve, reject) => {
      // Nothing can reach a worker that is searching, so it is ended, once it has a move to give.
      onabort = () => line && resolve();
      signal?.addEventListener("abort", onabort);
      worker.ask(job, reject, (found) => {
        line = toLine(position, found, about);
        report?.(line);
        if (found.done) resolve(finished);
        else if (signal?.aborted) resolve();
      });
    }).catch((error) => {
      release();
      throw error;
    }).finally(() => signal?.removeEventListener("abort", onabort));
    if (end === finished) worker?.rest();
    else release();
    return line;
  }

  async function analyse(position, among, options) {
    const { seconds, depth, nodes = seconds || depth ? undefined : about.nodes, noise = about.noise, random = Math.random } = options;
    const job = {
      state: position.state,
      among: among.length < position.legalIndices().length ? among.map((action) => position.actionIndex(action)) : [],
      nodes: checkWhole("nodes", nodes ?? Number.MAX_SAFE_INTEGER, 1, Number.MAX_SAFE_INTEGER),
      depth: checkWhole("depth", depth ?? about.max_depth, 1, about.max_depth),
      noise: checkWhole("noise", noise, 0, about.max_noise),
      salt: Math.floor(random() * 2 ** 53),
      seconds,
    };
    if (seconds < Infinity && among.length === 1) job.depth = 1; // the clock is better spent where there is a choice
    const done = queue.then(() => search(position, job, options));
    queue = done.catch(() => {});
    return done;
  }

  return { game, analyse, release, always: true };
}

function toLine(position, { line, score, depth, nodes }, { mate, won, scale }) {
  const actions = line.map((index) => {
    const name = position.actionName(index);
    position = position.reopen().play(index);
    return name;
  });
  const plies = Math.abs(score) >= won ? Math.sign(score) * (mate - Math.abs(score)) : null;
  return { actions, value: Math.tanh(score / scale), score, mate: plies, depth, nodes };
}

/** A browser's worker or Node's, once it is ready. One that rests does not keep Node from exiting. */
async function startWorker(module) {
  const nodeThreads = "node:worker_threads";
  const inNode = import.meta.url.startsWith("file:") && (await import(/* webpackIgnore: true */ /* @vite-ignore */ nodeThreads));
  const thread = inNode
    ? new inNode.Worker(new URL("./search-worker.mjs", import.meta.url), { execArgv: [] })
    : new Worker(new URL("./search-worker.mjs", import.meta.url), { type: "module" });
  thread.on?.("message", (data) => thread.onmessage({ data })).on("error", (error) => thread.onerror(error));
  const worker = {
    ask(message, fail, hear) {
      thread.onerror = (error) => fail(new Error(`the search failed: ${error.message ?? "search-worker.mjs did not load"}`));
      thread.onmessage = ({ data }) => {
        try {
          hear(data);
        } catch (error) {
          fail(error);
        }
      };
      thread.ref?.();
      thread.postMessage(message);
    },
    rest: () => thread.unref?.(),
    terminate() {
      thread.onmessage = () => {};
      thread.onerror(new Error("the bot was released")); // which settles any search that still waits
      thread.terminate();
    },
  };
  await new Promise((resolve, reject) => worker.ask({ module }, reject, resolve));
  worker.rest();
  return worker;
}
