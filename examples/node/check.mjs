// Runs a bundle's test vectors in onnxruntime-web, in one batch and one by one:
//   node examples/node/check.mjs BUNDLE [VECTORS.json]

import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadBundle } from "./load.mjs";

const [folder, file] = process.argv.slice(2);
const bot = await loadBundle(folder);
const { tolerance, vectors } = JSON.parse(readFileSync(file ?? join(folder, "vectors.json"), "utf8"));

const together = await bot.evaluateBatch(vectors);
let probabilityError = 0;
let valueError = 0;
for (const [i, vector] of vectors.entries()) {
  const { position, legal, optional, board, counters, indices } = vector;
  deepStrictEqual({ position, ...bot.encode(position, { legal, optional }) }, { position, board, counters, indices });
  for (const { probabilities, value } of [together[i], await bot.evaluate(position, { legal, optional })]) {
    const errors = probabilities.map((probability, slot) => Math.abs(probability - vector.probabilities[slot]));
    probabilityError = Math.max(probabilityError, ...errors);
    valueError = Math.max(valueError, Math.abs(value - vector.value));
  }
}
console.log(JSON.stringify({ positions: vectors.length, probability_error: probabilityError, value_error: valueError }));
process.exitCode = probabilityError <= tolerance && valueError <= tolerance ? 0 : 1;
