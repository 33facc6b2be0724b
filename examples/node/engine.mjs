// A bundle as an engine, for either game:
//   trono match "engine:node examples/node/engine.mjs BUNDLE" greedy
// It says `needs legal`, so Trono sends it the legal actions and it needs no rules.

import { createHash } from "node:crypto";
import { createInterface } from "node:readline";
import { loadBundle } from "./load.mjs";

const bot = await loadBundle(process.argv[2]);
const rules = { ...bot.manifest.rules };
let random = Math.random;
let position = null;

function greet(protocol) {
  console.log(`id name ${bot.manifest.source.agent} in Node`);
  console.log(`id game ${bot.manifest.game}`);
  console.log("needs legal");
  console.log("option name Seed type spin default 0 min 0 max 2147483647");
  for (const [name, value] of Object.entries(rules)) console.log(`option name ${name} type string default ${value}`);
  console.log(`${protocol}ok`);
}

function setOption([, name, , value]) {
  if (name === "Seed") random = seeded(Number(value));
  else if (Object.hasOwn(rules, name)) rules[name] = /^\d+$/.test(value) ? Number(value) : value;
  else throw new Error(`unknown option ${name}`);
}

function setPosition([kind, ...fields]) {
  if (kind !== "fen" || fields.includes("moves")) throw new Error("this engine needs: position fen TEXT");
  position = fields.join(" ");
}

async function go(words) {
  if (!position || !words.includes("searchmoves")) throw new Error("go needs a position, and searchmoves");
  const legal = words.slice(words.indexOf("searchmoves") + 1);
  console.log(`bestmove ${await bot.choose(position, legal, { rules, random })}`);
}

/** Repeatable numbers from 0 up to 1: the hash of the seed and a count. */
function seeded(seed) {
  let count = 0;
  return () => createHash("sha256").update(`${seed} ${count++}`).digest().readUInt32BE() / 2 ** 32;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...words] = line.trim().split(/\s+/);
  try {
    if (command === "tei" || command === "uci") greet(command);
    else if (command === "isready") console.log("readyok");
    else if (command === "setoption") setOption(words);
    else if (command === "position") setPosition(words);
    else if (command === "go") await go(words);
    else if (command === "quit") process.exit(0);
    else if (!["", "teinewgame", "ucinewgame", "stop"].includes(command)) throw new Error(`unknown command ${command}`);
  } catch (error) {
    console.log(`error ${error.message}`);
  }
}
