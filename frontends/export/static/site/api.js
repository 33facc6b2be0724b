// The routes of `trono play`, answered in the page: by the bundle's rules, and by its bot in a worker.

import { loadGame } from "../game.mjs";
import about from "./about.js";
import { download } from "./download.js";
import { remembered } from "./parts.js";
import { listGames, Table } from "./table.js";

export const GONE = "That game is no longer open in this browser.";

const START_MILLISECONDS = 45_000; // a worker whose script stalls says nothing
const HERE = `${about.offer.name} at ${new URL("..", import.meta.url).pathname}`; // one host may have many sites

const tables = new Map();
const waiting = new Map(); // for the worker's answers, by number
let asked = 0;
let worker;

function think(task, details) {
  return new Promise((resolve, reject) => {
    waiting.set(++asked, { resolve, reject });
    worker.postMessage({ number: asked, task, ...details });
  });
}

async function start(files) {
  worker?.terminate();
  worker = new Worker(new URL("./thinker.js", import.meta.url), { type: "module" });
  worker.onerror = () => waiting.forEach(({ reject }) => reject(new Error("the bot's worker did not load")));
  worker.onmessage = ({ data: { number, answer, error } }) => {
    const { resolve, reject } = waiting.get(number);
    waiting.delete(number);
    if (error) reject(new Error(`the bot failed: ${error}`));
    else resolve(answer);
  };
  try {
    const started = Promise.all([loadGame(files["rules.wasm"]), think("load", { options: files })]);
    const overdue = new Promise((_, reject) => setTimeout(reject, START_MILLISECONDS, new Error("the bot did not start in time")));
    return (await Promise.race([started, overdue]))[0];
  } catch (error) {
    console.warn(error);
    throw new Error("One of its scripts did not arrive, or this browser cannot run it");
  }
}

// Everything is fetched before the board shows, so that a game needs no network.
const loading = download(start);

/** The id of the game that was open at the last visit. */
export const lastGame = () => remembered(HERE);

function admit(table, id = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)) {
  tables.set(id, Object.assign(table, { id, think }));
  return table;
}

/** A game outlives its tab, as its record. */
function find(game, id) {
  if (tables.has(id)) return tables.get(id);
  try {
    const kept = JSON.parse(remembered(`${HERE} ${id}`));
    return Object.assign(admit(Table.fromRecord(game, kept.record), id), kept.rest);
  } catch {
    throw Object.assign(new Error(GONE), { status: 404 });
  }
}

function keep(table) {
  const { players, authors, seated, version } = table;
  remembered(`${HERE} ${table.id}`, JSON.stringify({ record: table.record(), rest: { players, authors, seated, version } }));
  remembered(HERE, table.id);
  return table;
}

/** Opens game `number` of a file, or else the first that can be read. */
function pick(game, entries, name, number) {
  const causes = [];
  for (const entry of number ? [entries[number - 1]] : entries) {
    try {
      const table = keep(admit(Table.fromRecord(game, entry.record)));
      Object.assign(table, { entries, file: { name, number: entry.number, games: entries.length } });
      const warning = causes.length ? `skipped ${causes.length} of ${entries.length} games; the first is ${causes[0]}` : null;
      return { ...table.view(0), games_in_file: entries.length, warning };
    } catch (error) {
      causes.push(`${name}, game ${entry.number}: ${error.message}`);
    }
  }
  throw new Error(causes[0]);
}

export async function request(method, path, body, signal) {
  const game = await loading;
  const { pathname, searchParams: query } = new URL(path, "site:/");
  const [, kind, id, route = ""] = pathname.split("/");
  if (kind === "offers") return [about.offer];
  if (kind === "files") return pick(game, listGames(new TextDecoder().decode(body), query.get("name")), query.get("name"));
  if (!id) {
    const ruled = game.withRules(body.rules ?? {});
    return keep(admit(new Table(body.position === undefined ? ruled.start() : ruled.parse(body.position))).seat(body)).view();
  }
  const table = find(game, id);
  const changed = () => keep(table).view();
  const routes = {
    "GET ": () => table.view(query.has("ply") ? Number(query.get("ply")) : undefined),
    "DELETE ": () => tables.delete(id) && remembered(`${HERE} ${id}`, null),
    "POST actions": () => changed(table.play(body.action)),
    "POST bot": async () => changed(await table.letBotPlay()),
    "POST undo": () => changed(table.undo(body.ply)),
    "PUT players": () => changed(table.seat(body)),
    "POST hint": () => table.hint(body.ply),
    "GET review": () => table.review(signal),
    "GET record": () => `${JSON.stringify(table.record())}\n`,
    "GET file": () => table.entries.map(({ record, ...heading }) => heading),
    "POST file": () => pick(game, table.entries, table.file.name, body.number),
  };
  return routes[`${method} ${route}`]();
}
