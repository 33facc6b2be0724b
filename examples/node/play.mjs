// A frontend with no rules of its own. The bundle has White, and an engine has Black and referees:
//   node examples/node/play.mjs BUNDLE trono engine greedy

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { loadBundle } from "./load.mjs";

const [folder, program, ...options] = process.argv.slice(2);
const bot = await loadBundle(folder);
if (!program) fail("after the bundle, give an engine's command, such as: trono engine greedy");
const engine = spawn(program, options, { stdio: ["pipe", "pipe", "inherit"] });
engine.on("error", (error) => fail(error.message));
const lines = createInterface({ input: engine.stdout })[Symbol.asyncIterator]();

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

/** Sends a command, and returns the rest of the first line that starts with the word `answer`. */
async function ask(command, answer) {
  engine.stdin.write(`${command}\n`);
  for (;;) {
    const { value: line, done } = await lines.next();
    if (done) fail("the engine has stopped");
    if (/^(info string )?error /.test(line)) fail(`the engine answered: ${line}`);
    if (line.split(" ")[0] === answer) return line.slice(answer.length + 1);
  }
}

const { protocol, rules } = bot.manifest;
await ask(protocol, `${protocol}ok`);
for (const [name, value] of Object.entries(rules)) engine.stdin.write(`setoption name ${name} value ${value}\n`);

let status = await ask("status", "status");
while (status.startsWith("player ")) {
  const [, player, position] = status.match(/^player (\w+) fen (.*)/);
  const action =
    player === "white"
      ? await bot.choose(position, { legal: (await ask("legal", "legal")).split(" ") })
      : await ask("go movetime 100", "bestmove");
  const [step, ...rest] = (await ask(`apply ${action}`, "applied")).split(" ");
  console.log(player, step);
  status = rest.join(" ");
}
console.log(status);
engine.stdin.end("quit\n");
