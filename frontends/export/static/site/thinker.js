// The worker in which the bot thinks, so that the page never stands still.

import { loadBot } from "../bot.mjs";
import about from "./about.js";

let bot;
let queue = Promise.resolve(); // ONNX Runtime takes one batch at a time

const signOf = ({ player }) => (player === "white" ? 1 : -1);

async function whitesValues(positions) {
  const open = positions.filter((position) => !position.outcome);
  const found = await bot.evaluateBatch(open.map((position) => ({ position })));
  const result = ({ winner }) => (winner ? signOf({ player: winner }) : 0);
  return positions.map((position) => (position.outcome ? result(position.outcome) : signOf(position) * found.shift().value));
}

const tasks = {
  async load(_, files) {
    const ort = about.runtime ? await import(about.runtime) : null;
    const wasmBinary = files["static/onnxruntime/ort-wasm-simd-threaded.wasm"];
    if (ort) Object.assign(ort.env.wasm, { wasmBinary, numThreads: 1 }); // more would need headers that a static host does not send
    bot = await loadBot(ort, { model: files["model.onnx"], rules: files["rules.wasm"], search: files["search.wasm"] });
  },

  choose: (position, options) => bot.choose(position, options),

  search: (position, options) => bot.analyse(position, { ...options, noise: 0 }),

  async hint(position) {
    if (!about.runtime) {
      const line = await bot.analyse(position, { nodes: about.hint_nodes });
      return { value: line.value, odds: [[line.actions[0], null]], line };
    }
    const { probabilities, value } = await bot.evaluate(position);
    const odds = position.legalActions().map((action, slot) => [action, probabilities[slot]]);
    return { value, odds: odds.sort((one, other) => other[1] - one[1]).slice(0, about.hint_choices) };
  },

  /** White's `value`, and the mean value of each action for whoever decides. */
  async judge(position) {
    const results = position.legalActions().flatMap((action) => position.transitions(action).map((result) => ({ action, ...result })));
    const [value, ...values] = await whitesValues([position, ...results.map((result) => result.position)]);
    const means = new Map();
    results.forEach(({ action, probability, position: reached }, row) => {
      const worth = !reached.outcome && reached.winningAction() ? signOf(reached) : values[row];
      means.set(action, (means.get(action) ?? 0) + signOf(position) * probability * worth);
    });
    return { value, means };
  },
};

onmessage = ({ data: { number, task, state, rules, options } }) => {
  queue = queue.then(() => tasks[task](state && bot.game.withRules(rules).position(state), options)).then(
    (answer) => postMessage({ number, answer }),
    (error) => postMessage({ number, error: error?.message ?? String(error) }),
  );
};
