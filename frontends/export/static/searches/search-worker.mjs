// The thread that runs search.wasm. Its first message is the compiled module, and each later one a search.

import { Heap, section } from "./common.mjs";

const WARM_MILLISECONDS = 3; // of searching, after which its own speed is known

let port;
let searcher;

function listen(opened) {
  port = opened;
  port.onmessage = ({ data }) => {
    if (!data.module) return searcher.analyse(data);
    searcher = new Searcher(data.module);
    port.postMessage("ready");
  };
}

// No `await` here: bundlers build a worker as a classic script.
const nodeThreads = "node:worker_threads";
if (globalThis.postMessage) listen(globalThis);
else import(/* webpackIgnore: true */ /* @vite-ignore */ nodeThreads).then(({ parentPort }) => listen(parentPort));

class Searcher {
  speed = 50; // nodes in a millisecond
  timedEntries = 0; // of the table, if the last search was against the clock

  constructor(module) {
    const { exports } = new WebAssembly.Instance(module);
    const [about, heap] = [section(module, "search"), new Heap(exports)];
    const [layout, weights] = ["layout", "weights"].map((name) => new Uint8Array(WebAssembly.Module.customSections(module, name)[0]));
    const { work, frame, found, entry, uses } = about.records;
    const sizes = { work: work.size, found: found.size, state: 2 * about.width, rows: about.rows_bytes, table: about.entries * entry.size };
    const at = Object.fromEntries(Object.entries(sizes).map(([name, bytes]) => [name, heap.reserve(bytes)]));
    Object.assign(this, { kernel: exports.search, about, heap, at, bytes: heap.view(Uint8Array, 0) });
    this.bytes.set(layout, at.work + work.net);
    this.bytes.set(weights, at.rows);
    this.bytes.fill(1, at.work + work.uses, at.work + work.uses + uses.size);
    heap.view(BigInt64Array, at.work + work.margins).set(about.margins.map(BigInt));
    about.sums_rows.forEach((rows, ply) => heap.view(BigInt64Array, at.work + work.frames + ply * frame.size + frame.sums).set(rows.map(BigInt)));
  }

  place(name) { return this.at.work + this.about.records.work[name]; }
  get(name) { return Number(this.heap.view(BigInt64Array, this.place(name), 1)[0]); }
  set(name, value) { this.heap.view(BigInt64Array, this.place(name), 1)[0] = BigInt(value); }

  analyse({ state, among, nodes, seconds, depth: deepest, noise, salt }) {
    const { at, bytes, heap, about } = this;
    const [began, allowed] = [performance.now(), this.place("allowed")];
    // Few nodes get a small table, which takes no time to clear. Against the clock, it is kept from move to move.
    const entries = 2 ** Math.floor(Math.log2(Math.min(about.entries, Math.max(4 * nodes, about.least_entries))));
    bytes[this.place("forgets_table")] = bytes[this.place("forgets_history")] = !seconds || entries !== this.timedEntries;
    this.timedEntries = seconds ? entries : 0;
    bytes[this.place("restricted")] = among.length > 0;
    bytes.fill(0, allowed, at.work + about.records.work.size);
    for (const index of among) bytes[allowed + index] = 1;
    bytes.fill(0, at.found, at.found + about.records.found.size);
    heap.view(BigInt64Array, at.found + about.records.found.salt)[0] = BigInt(salt);
    heap.view(Int16Array, at.state).set(state);
    for (const [name, value] of Object.entries({ enough: nodes, noise, nodes: 0, depth: 0 })) this.set(name, value);

    const left = () => 1000 * (seconds ?? Infinity) - (performance.now() - began);
    for (let done = false; !done; ) {
      // A kernel has no clock, so it gets the nodes that the time left should hold.
      const depth = this.get("depth") + 1;
      this.set("limit", Math.min(nodes, this.get("nodes") + Math.ceil(this.speed * Math.max(left(), 0))));
      this.kernel(at.work, at.table, at.rows, at.state, at.found, depth, entries);
      const [spent, cut] = [performance.now() - began, this.get("depth") < depth];
      if (spent > WARM_MILLISECONDS) this.speed = this.get("nodes") / spent;
      if (cut && this.get("nodes") < nodes && left() > spent / 10) {
        bytes[this.place("done")] = false; // it was faster than expected, so it goes on
        continue;
      }
      done = Boolean(bytes[this.place("done")]) || depth === deepest || left() <= 0;
      const line = Array.from(heap.view(Int16Array, this.place("pv"), this.get("pv_length")));
      port.postMessage({ line, score: this.get("score"), depth: this.get("depth"), nodes: this.get("nodes"), done });
    }
  }
}
