// A bundle as a whole engine, with no Python behind it: UCI for chess, and TEI for any other game.
//   node examples/node/engine.mjs BUNDLE
// A bot with tree search uses it when `go` gives `nodes`, and otherwise answers at once.

import { createHash } from "node:crypto";
import { createInterface } from "node:readline";
import { loadBundle } from "./load.mjs";

const MOVES_TO_GO = 30;
const OVERHEAD = 30; // milliseconds kept back for the answer to reach the clock
const MAX_DEPTH = 100;
const MAX_TREE_NODES = 200_000;
const GRACE = 5000; // milliseconds for a search with no clock, once its client has left or has given up on a later one
const LIMITS = ["movetime", "nodes", "depth", "mate", "wtime", "btime", "winc", "binc", "movestogo"];

const bot = await loadBundle(process.argv[2]);
const { protocol, search } = bot.manifest;
let { game } = bot; // null for a bundle without rules, which is then sent a text and the legal actions
let rules = { ...bot.manifest.rules };
let position = game?.start();
let random = Math.random;
let last = null; // the last `position` command, and what it led to
let thinking = null; // the `go` that is not answered yet
let closed = false; // whether the input has ended
const ahead = []; // the commands that have come, and wait their turn

const complain = (error) => console.log(`${protocol === "uci" ? "info string " : ""}error ${error.message}`);

function greet() {
  console.log(`id name ${bot.manifest.source.agent} in Node`);
  console.log(`id game ${bot.manifest.game}`);
  if (!game) console.log("needs legal");
  console.log("option name Seed type spin default 0 min 0 max 2147483647");
  for (const [name, value] of Object.entries(rules)) console.log(`option name ${name} type string default ${value}`);
  console.log(`${protocol}ok`);
}

function setOption([, given = "", , text]) {
  const name = given.toLowerCase();
  if (name === "seed") return (random = seeded(Number(text)));
  if (!Object.hasOwn(rules, name)) throw new Error(`unknown option ${name}`);
  const changed = { ...rules, [name]: /^(\d+|true|false)$/i.test(text) ? JSON.parse(text.toLowerCase()) : text };
  game = game?.withRules(changed);
  [rules, position] = [changed, game?.start()];
}

/** A step is an action with any dice, such as `e6xe7/3,5`. */
function step(text, rolls) {
  const [action, given] = text.split("/");
  const before = protocol === "uci" ? current().reopen() : current(); // chess programs play on through a draw
  const dice = given?.split(",").map(Number) ?? (rolls ? before.roll(action, random) : []);
  position = before.play(action, dice);
  return dice.length ? `${action}/${dice}` : action;
}

function setPosition([kind, ...words]) {
  const end = words.includes("moves") ? words.indexOf("moves") : words.length;
  const fields = words.slice(0, end);
  if (protocol === "uci" && fields[5] === "0") fields[5] = "1"; // as some chess programs number a position's move
  const text = fields.join(" ");
  try {
    if (kind !== "fen" && kind !== "startpos") throw new Error("position needs startpos, or fen TEXT");
    // A client sends the whole game for every move, so only what is new is played.
    const command = [kind, ...words];
    const goesOn = last?.game === game && last.command.length > end && last.command.every((word, n) => word === command[n]);
    position = goesOn ? last.position : !game ? text : kind === "fen" ? game.parse(text) : game.start();
    for (const move of command.slice(Math.max(end + 2, goesOn ? last.command.length : 0))) step(move);
    last = { game, command, position };
  } catch (error) {
    position = null; // so that `go` never answers for another
    throw error;
  }
}

function current() {
  if (!position) throw new Error("there is no position");
  return position;
}

function status() {
  const { outcome, player } = current();
  return `${outcome ? `winner ${outcome.winner ?? "none"} reason ${outcome.reason}` : `player ${player}`} fen ${position}`;
}

function budget(words, endless) {
  const given = Object.fromEntries(LIMITS.filter((limit) => words.includes(limit)).map((limit) => [limit, Number(words[words.indexOf(limit) + 1])]));
  const within = (number, most) => (Number.isFinite(number) ? Math.min(Math.max(Math.trunc(number), 1), most) : undefined);
  if (search !== "alphabeta") return search ? { nodes: within(given.nodes, MAX_TREE_NODES) } : {};
  const side = position.player[0];
  const left = given[`${side}time`];
  const share = Math.min(left / (given.movestogo || MOVES_TO_GO) + (given[`${side}inc`] ?? 0), left / 2) - OVERHEAD;
  const milliseconds = endless ? Infinity : (given.movetime ?? share);
  const seconds = Number.isNaN(milliseconds) ? undefined : Math.max(milliseconds, 1) / 1000;
  return { nodes: within(given.nodes, Number.MAX_SAFE_INTEGER), depth: within(given.depth ?? 4 * given.mate, MAX_DEPTH), seconds };
}

async function go(words, endless, signal) {
  const began = performance.now();
  const report = ({ depth, score, mate, nodes, actions }) => {
    const verdict = mate === null ? `cp ${score}` : `mate ${mate > 0 ? Math.ceil(mate / 2) : Math.floor(mate / 2)}`;
    const time = performance.now() - began;
    console.log(`info depth ${depth} score ${verdict} nodes ${nodes} nps ${Math.round((1000 * nodes) / time)} time ${Math.round(time)} pv ${actions.join(" ")}`);
  };
  const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
  let action = "(none)";
  try {
    const root = game ? current().reopen() : current();
    const listed = words.includes("searchmoves") ? words.slice(words.indexOf("searchmoves") + 1) : undefined;
    const among = game ? listed?.filter((word) => root.legalActions().includes(word)) : listed;
    if (!root.outcome) action = await bot.choose(root, { ...budget(words, endless), legal: among, rules, random, signal, report });
  } catch (error) {
    complain(error);
  }
  if (endless) await stopped;
  console.log(`bestmove ${action}`);
}

/** Waits for the answer to `go`, and heeds `command` and what has come after it. */
async function finish(command) {
  if (!thinking) return;
  const { stopper, endless, timed, done } = thinking;
  let deadline = Infinity;
  const heed = () => {
    const next = [command, ...ahead].filter((word) => ["go", "stop", "ponderhit", "quit"].includes(word));
    const stops = next.map((word) => word !== "go");
    if (!timed && (closed || stops.includes(true))) deadline = Math.min(deadline, performance.now() + GRACE);
    if (endless || stops[0] || performance.now() > deadline) stopper.abort();
  };
  heed();
  const timer = setInterval(heed, 5);
  await done.finally(() => clearInterval(timer));
  thinking = null;
}

/** Repeatable numbers from 0 up to 1: the hash of the seed and a count. */
function seeded(seed) {
  let count = 0;
  return () => createHash("sha256").update(`${seed} ${count++}`).digest().readUInt32BE() / 2 ** 32;
}

const commands = {
  [protocol]: greet,
  [`${protocol}newgame`]: () => {},
  isready: () => console.log("readyok"),
  setoption: setOption,
  position: setPosition,
  go(words) {
    const [stopper, endless] = [new AbortController(), words.includes("infinite") || words.includes("ponder")];
    thinking = { stopper, endless, timed: words.some((word) => word.endsWith("time")), done: go(words, endless, stopper.signal) };
  },
  stop: () => {},
  ponderhit: () => {},
  quit: () => process.exit(0),
  ...(game && {
    legal: () => console.log(["legal", ...current().legalActions()].join(" ")),
    apply: ([text = ""]) => console.log(`applied ${step(text, true)} ${status()}`),
    status: () => console.log(`status ${status()}`),
  }),
};

const lines = createInterface({ input: process.stdin });
lines.on("line", (line) => ahead.push(line.trim().split(/\s/)[0])).on("close", () => (closed = true));
for await (const line of lines) {
  ahead.shift();
  const [command, ...words] = line.trim().split(/\s+/);
  try {
    if (Object.hasOwn(commands, command)) {
      if (command !== "isready") await finish(command);
      commands[command](words);
    } else if (command && protocol !== "uci") throw new Error(`unknown command ${command}`);
  } catch (error) {
    complain(error);
  }
}
await finish();
