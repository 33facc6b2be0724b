// Tree search with exact chance nodes. search.wasm has the kernels of Trono's own, and this takes them round by round.

import { checkWhole, Heap, read, section } from "./common.mjs";
import { loadGame } from "./game.mjs";

const MAX_NODES = 200_000;
const NONE = -1;
const INT64 = 8;

/** `evaluate` gives the network's outputs for positions. */
export async function loadSearch(files, evaluate) {
  const [game, bytes] = await Promise.all([loadGame(files.rules), files.search ?? read(new URL("./search.wasm", import.meta.url))]);
  const module = await WebAssembly.compile(bytes);
  const about = section(module, "search");
  const env = { exp: Math.exp, expf: Math.exp, log: Math.log, logf: Math.log };

  async function analyse(position, among, { seconds, nodes = seconds ? MAX_NODES : about.nodes, depth, noise, signal }) {
    if (depth !== undefined || noise !== undefined) throw new Error("depth and noise are for alpha-beta, and this bundle has a tree search");
    checkWhole("nodes", nodes, 1, MAX_NODES);
    const [deadline, win] = [performance.now() + 1000 * (seconds ?? Infinity), position.winningAction()];
    if (among.includes(win)) return { actions: [win], value: 1, nodes: 0 };
    // An instance for each search lets several be under way at once.
    const tree = new Tree((await WebAssembly.instantiate(module, { env })).exports, about, position, nodes);
    await tree.open(evaluate, among.map((action) => position.actionIndex(action)));
    while (tree.grow()) {
      await tree.open(evaluate);
      tree.backUp();
      if (signal) await new Promise((resume) => setTimeout(resume)); // or nothing could ever abort it
      if (signal?.aborted || performance.now() >= deadline) break;
    }
    return tree.conclude();
  }

  return { game, analyse, release() {} };
}

class Tree {
  constructor(kernels, about, root, budget) {
    const { settings, records, max_legal: slots, max_results: results } = about;
    const [heap, width, simulations] = [new Heap(kernels), root.state.length, settings.max_walks];
    const [batch, room] = [simulations * results, 1 + budget + simulations * results];
    const places = 2 ** Math.ceil(Math.log2(2 * room));
    const sizes = {
      tree: records.tree.size, nodes: room * records.node.size, branches: budget * results * records.branch.size,
      states: 2 * room * width, index: 4 * places, constants: 4 * about.constants.length,
      allowed: INT64, roots: INT64 * simulations, simulations: 4 * simulations * about.max_depth, depths: INT64 * simulations,
      untried: INT64 * simulations, tried: 2 * simulations * width, taken: INT64 * simulations,
      parents: INT64 * batch, odds: 8 * batch, results: 2 * batch * width,
      actions: 2 * batch * slots, counts: 2 * batch, policy: 4 * batch * slots, values: 4 * batch, wins: INT64 * batch,
      bySlot: 5 * INT64 * slots,
      edges: 0, // last, so that it can grow
    };
    const at = Object.fromEntries(Object.entries(sizes).map(([name, bytes]) => [name, heap.reserve(bytes)]));
    Object.assign(this, { kernels, about, heap, at, root, budget, width, places, opened: 0, nodes: 1, edges: 0, branches: 0 });
    heap.view(Int32Array, at.index, places).fill(NONE);
    heap.view(Float32Array, at.constants).set(about.constants);
    heap.view(Int16Array, at.results).set(root.state);
    this.call("plant", at.states, at.index, at.results, width, places);
  }

  call(name, ...rest) {
    return this.kernels[name](this.at.tree, this.at.nodes, this.at.edges, this.at.branches, ...rest);
  }

  positionAt(table, row) {
    return this.root.game.position(this.heap.view(Int16Array, table + 2 * row * this.width, this.width));
  }

  /** Gives the new nodes their edges and values. `among` replaces the root's legal actions. */
  async open(evaluate, among) {
    const { at, heap, width, opened, about: { max_legal: slots, records } } = this;
    const positions = Array.from({ length: this.nodes - opened }, (_, row) => this.positionAt(at.states, opened + row));
    const legal = positions.map((position) => among ?? position.legalIndices());
    const outputs = await evaluate(positions, legal);
    heap.reach(at.edges + (this.edges + positions.length * slots) * records.edge.size);
    positions.forEach((position, row) => {
      heap.view(Int16Array, at.actions).set(legal[row], row * slots);
      heap.view(Int16Array, at.counts)[row] = legal[row].length;
      heap.view(Float32Array, at.policy).set(outputs[row].probabilities, row * slots);
      heap.view(Float32Array, at.values)[row] = outputs[row].value;
      heap.view(BigInt64Array, at.wins)[row] = BigInt(!among && position.winningAction() ? 0 : NONE);
    });
    const batch = [at.states + 2 * opened * width, at.actions, at.counts, at.policy, at.values, at.wins];
    this.edges = this.call("open", opened, this.edges, at.constants, ...batch, positions.length, width, slots);
    if (this.edges === NONE) throw new Error("the network puts out NaN or infinity");
    this.opened = this.nodes;
  }

  /** One round of simulations, and the nodes that they find. False once the budget is spent. */
  grow() {
    const { at, heap, width, about: { settings } } = this;
    this.call("allow", this.budget, settings.least_share, settings.max_walks, at.allowed);
    if (!(this.simulations = Number(heap.view(BigInt64Array, at.allowed)[0]))) return false;
    this.call("select", at.constants, settings.fpu, at.roots, 0, at.simulations, at.depths, this.simulations);
    const untried = this.call("list_untried", at.states, at.simulations, at.depths, at.untried, at.tried, at.taken, width, this.simulations);
    let count = 0;
    for (let row = 0; row < untried; row++) {
      const action = Number(heap.view(BigInt64Array, at.taken)[row]);
      for (const { probability, position } of this.positionAt(at.tried, row).transitions(action)) {
        heap.view(BigInt64Array, at.parents)[count] = BigInt(row);
        heap.view(Float64Array, at.odds)[count] = probability;
        heap.view(Int16Array, at.results).set(position.state, width * count++);
      }
    }
    const after = [at.untried, at.parents, at.odds, at.results];
    this.nodes = this.call("branch", at.states, at.index, this.nodes, this.branches, true, ...after, width, this.places, count);
    this.branches += count;
    return true;
  }

  backUp() {
    this.call("back_up", false, this.at.simulations, this.at.depths, this.simulations);
  }

  /** The policy, tilted towards the actions that turned out well, chooses. */
  conclude() {
    const { at, heap, about: { settings, records, max_legal: slots } } = this;
    const columns = [BigInt64Array, Float64Array, Float64Array, BigInt64Array, Float64Array].map((Type, i) => heap.view(Type, at.bySlot + i * INT64 * slots, slots));
    this.call("read_roots", ...columns.map((column) => column.byteOffset));
    const [actions, logits, , visits, values] = columns;
    const merits = logits.map((logit, slot) => (visits[slot] ? logit + settings.root_trust * values[slot] : -Infinity));
    const field = (name) => heap.view(Float32Array, at.nodes + records.node[name])[0];
    const best = this.root.actionName(Number(actions[merits.indexOf(Math.max(...merits))]));
    return { actions: [best], value: field("sign") * field("value"), nodes: this.nodes };
  }
}
