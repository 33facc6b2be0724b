// How a bot that searches goes through a game. Trono's arena/analysis/examiner.py takes the same steps.

import about from "./about.js";

const signOf = (side) => (side === "white" ? 1 : -1);

export class Examiner {
  #known = new WeakMap(); // by position, so that following a game costs little

  /** `search(position, { legal, nodes })` gives a line. */
  constructor(search) {
    this.search = search;
  }

  /** White's value in each position, and the best action in each but the last. */
  async examine(positions, actions, signal) {
    const doubted = new Set();
    for (;;) {
      const { values, best } = await this.#backwards(positions, actions, doubted, signal);
      const before = doubted.size;
      for (const ply of actions.keys()) {
        if (Math.abs(values[ply] - values[ply + 1]) / 2 >= about.suspect) doubted.add(ply).add(ply + 1);
      }
      if (doubted.size === before) return { values, best };
    }
  }

  async #backwards(positions, actions, doubted, signal) {
    const nodesAt = (ply) => about.review_nodes * (doubted.has(ply) ? about.second_look : 1);
    const end = positions.at(-1);
    const last = await this.#bestOther(end, null, nodesAt(actions.length));
    const result = end.outcome?.winner ? signOf(end.outcome.winner) : 0;
    const values = [last ? last.value : result];
    const best = [];
    for (let ply = actions.length - 1; ply >= 0; ply--) {
      signal?.throwIfAborted();
      const played = { action: actions[ply], value: values[0] };
      const other = await this.#bestOther(positions[ply], played.action, nodesAt(ply));
      const better = other && signOf(positions[ply].player) * (other.value - played.value) > 0 ? other : played;
      values.unshift(better.value);
      best.unshift(better.action);
    }
    return { values, best };
  }

  /** The best action but `played`, with White's value, if there is any. */
  async #bestOther(position, played, nodes) {
    const legal = position.legalActions().filter((action) => action !== played);
    if (!legal.length) return null;
    if (!this.#known.has(position)) this.#known.set(position, new Map());
    const known = this.#known.get(position);
    const key = `${played} ${nodes}`;
    if (!known.has(key)) {
      const line = await this.search(position, { legal, nodes });
      known.set(key, { action: line.actions[0], value: signOf(position.player) * line.value });
    }
    return known.get(key);
  }
}
