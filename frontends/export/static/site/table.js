// One open game: its history and its players. It answers as the server's tables do.

import about from "./about.js";
import { Examiner } from "./examiner.js";
import { SIDES } from "./parts.js";
import { actionView, playedView, positionView } from "./views.js";

const PERSON = "human";
const AND = " + "; // between the names of those who took turns at one side
const JUDGE = "the bot";
const RECORD_VERSION = 1;
const RESULTS = { white: "1-0", black: "0-1", null: "1/2-1/2" };

const forWorker = ({ state, game }) => ({ state, rules: game.rules });
const whitesSign = ({ player }) => (player === "white" ? 1 : -1);

/** Of the bot, in a side's name. A side that a person had a hand in stays that person's. */
function lastLevel(name) {
  const parts = name.split(AND);
  return !parts.includes(PERSON) && Object.hasOwn(about.levels, parts.at(-1)) ? parts.at(-1) : null;
}

/** The lines of a record file, each under its heading. One that is no JSON has no `record`. */
export function listGames(text, name) {
  const entries = text.split(/[\r\n]+/).filter((line) => line.trim()).map((line, place) => {
    let record;
    try {
      record = JSON.parse(line);
    } catch {}
    const { white = "?", black = "?" } = record?.players ?? {};
    return { number: place + 1, white, black, result: record?.result ? RESULTS[record.result.winner] : "*", record };
  });
  if (entries.some(({ record }) => record?.actions)) return entries;
  throw new Error(`${name} holds no game; this page reads what it saves, which is Trono's records in UTF-8, and no PGN`);
}

export class Table {
  history = [];
  authors = []; // of each action
  players = { white: null, black: null };
  seated = { white: PERSON, black: PERSON }; // names a side until it has acted
  version = 0;
  file = null;
  #verdicts = new WeakMap(); // by position, so that following a game costs one action at a time
  #examiner = new Examiner((position, options) => this.think("search", { ...forWorker(position), options }));

  constructor(start) {
    Object.assign(this, { positions: [start], result: start.outcome });
  }

  static fromRecord(game, record) {
    if (!Array.isArray(record?.actions)) throw new Error("it is not a whole record");
    if (record.version > RECORD_VERSION) throw new Error(`this is record version ${record.version}, and this page reads up to ${RECORD_VERSION}`);
    if (record.game !== game.name) throw new Error(`it is a game of ${record.game}, and this page plays ${game.name}`);
    const table = new Table(game.withRules({ ...about.default_rules, ...record.rules }).parse(record.start));
    const names = Object.fromEntries(SIDES.map((side) => [side, String(record.players?.[side] ?? "?")]));
    record.actions.forEach((action, ply) => table.#add(action, record.dice?.[ply] ?? [], names[table.now.player]));
    table.seat(Object.fromEntries(SIDES.map((side) => [side, lastLevel(names[side])])));
    const declared = record.result && { winner: SIDES.find((side) => side === record.result.winner) ?? null, reason: String(record.result.reason) };
    return Object.assign(table, { seated: names, result: table.result ?? declared ?? null });
  }

  get now() { return this.positions.at(-1); }

  get names() {
    const name = (side) => [...new Set(this.authors.filter((_, ply) => this.history[ply].player === side).flatMap((author) => author.split(AND)))].join(AND);
    return Object.fromEntries(SIDES.map((side) => [side, name(side) || this.seated[side]]));
  }

  view(ply = this.history.length) {
    const { id, version, file, players, names, history, result, positions } = this;
    const game = { ...about.offer, rules: this.now.game.rules };
    return { id, version, file, game, players, names, start: String(positions[0]), history: [...history], result, ply, position: positionView(positions[ply]) };
  }

  record() {
    const [{ name, rules }, { history, names, result }] = [this.now.game, this];
    const [actions, dice] = [history.map((played) => played.name), history.map((played) => played.dice)];
    return { version: RECORD_VERSION, game: name, rules, players: names, result, start: String(this.positions[0]), actions, dice };
  }

  seat({ white = null, black = null }) {
    const players = { white, black };
    for (const side of SIDES) if (players[side] !== this.players[side]) this.seated[side] = players[side] ?? PERSON;
    return Object.assign(this, { players, version: this.version + 1 });
  }

  play(action, author = PERSON) {
    this.#add(action, this.now.roll(action), author);
  }

  async letBotPlay() {
    const level = this.players[this.now.player];
    this.play(await this.think("choose", { ...forWorker(this.now), options: about.levels[level] }), level);
  }

  /** Goes back to `ply`, or to just before the last decision of a person's. */
  undo(ply = this.history.findLastIndex((played) => !this.players[played.player])) {
    if (ply < 0) throw new Error("no person has played an action to undo");
    [this.history.length, this.authors.length, this.positions.length] = [ply, ply, ply + 1];
    Object.assign(this, { result: this.now.outcome, version: this.version + 1 });
  }

  async hint(ply) {
    let position = this.positions[ply];
    const { value, odds, line } = await this.think("hint", forWorker(position));
    const [sign, choices] = [whitesSign(position), odds.map(([action, probability]) => ({ ...actionView(position, action), probability }))];
    const notation = [];
    for (const action of line?.actions ?? []) {
      notation.push(position.spell(action));
      if ((position = position.play(action)).outcome) break;
    }
    const mate = line?.mate ? sign * (line.mate > 0 ? Math.ceil(line.mate / 2) : Math.floor(line.mate / 2)) : null;
    return { bot: JUDGE, value: sign * value, choices, line: line ? { notation, mate, depth: line.depth } : null };
  }

  async review(signal) {
    const [version, positions, history] = [this.version, [...this.positions], [...this.history]];
    const actions = history.map((played) => played.name);
    const { values, best, losses } = await (about.runtime ? this.#byValues(positions, actions, signal) : this.#bySearch(positions, actions, signal));
    const blunders = [...history.entries()]
      .filter(([ply]) => losses[ply] >= about.blunder)
      .map(([ply, played]) => ({ ply, played, best: actionView(positions[ply], best[ply]), loss: losses[ply] }));
    return { version, judge: JUDGE, curve: values.map((value) => (1 + value) / 2), blunders: blunders.sort((one, other) => other.loss - one.loss) };
  }

  async #bySearch(positions, actions, signal) {
    const { values, best } = await this.#examiner.examine(positions, actions, signal);
    return { values, best, losses: actions.map((_, ply) => Math.abs(values[ply] - values[ply + 1]) / 2) };
  }

  async #byValues(positions, actions, signal) {
    const found = { values: [], best: [], losses: [] };
    for (const [ply, position] of positions.entries()) {
      signal?.throwIfAborted();
      if (!this.#verdicts.has(position)) this.#verdicts.set(position, await this.think("judge", forWorker(position)));
      const { value, means } = this.#verdicts.get(position);
      found.values.push(value);
      if (ply === actions.length) break;
      const most = Math.max(...means.values());
      found.best.push([...means.keys()].find((action) => means.get(action) === most));
      found.losses.push((most - means.get(actions[ply])) / 2);
    }
    return found;
  }

  #add(action, dice, author) {
    const before = this.now.reopen(); // a recorded game may have gone on through a draw that Trono would have called
    const after = before.play(action, dice);
    this.history.push(playedView(before, action, dice, after));
    this.positions.splice(-1, 1, before, after);
    this.authors.push(author);
    Object.assign(this, { result: after.outcome, version: this.version + 1 });
  }
}
