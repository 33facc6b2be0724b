// Plays the bundle that this file is in, in Node or in a browser. README.md shows how; bot.d.mts has the types.

import { checkNames, layoutOf, read, readFenBoard, SIDES } from "./common.mjs";
import { readPosition } from "./position.mjs";
import { loadSearch } from "./search.mjs";

const FORMAT = 1;
const LIMITS = ["nodes", "seconds", "depth"];

export async function loadBot(ort, files = {}) {
  const manifest = files.manifest ?? JSON.parse(new TextDecoder().decode(await read(new URL("./manifest.json", import.meta.url))));
  if (manifest.kind !== "bundle" || manifest.format !== FORMAT) {
    throw new Error(`this module reads bundle format ${FORMAT}, and the manifest has ${manifest.format}`);
  }
  manifest.board ??= [8, 8];
  const standsAlone = manifest.search === "alphabeta";
  if (!ort && !standsAlone) throw new Error("this bot needs ONNX Runtime: loadBot(ort)");
  const session = ort && (await ort.InferenceSession.create(files.model ?? (await read(new URL("./model.onnx", import.meta.url)))));
  // A caller who hands over the model, and not the rules, may have no other file to offer.
  const holdsRules = manifest.search && (standsAlone || !files.model || files.rules);
  const model = new Model(ort, session, manifest);
  return new Bot(model, manifest, holdsRules ? await loadSearch(files, (...batch) => model.evaluate(...batch)) : null);
}

class Bot {
  #model;
  #search;

  constructor(model, manifest, search) {
    this.#model = model;
    this.#search = search;
    this.manifest = manifest;
    this.game = search?.game ?? null;
  }

  async choose(position, options = {}) {
    let { legal } = checkOptions(options);
    const { temperature = 1, random = Math.random, certainWins = false } = options;
    if (!(temperature >= 0)) throw new Error(`the temperature must be 0 or more, not ${temperature}`);
    if (this.#search?.always || LIMITS.some((limit) => options[limit] !== undefined)) {
      return (await this.analyse(position, options)).actions[0];
    }
    if (legal === undefined) {
      position = this.#unfinished(this.#position(position, options));
      const win = certainWins && position.winningAction();
      if (win) return win;
      legal = position.legalActions();
    }
    const { probabilities } = await this.evaluate(position, { ...options, legal });
    const top = Math.max(...probabilities);
    if (temperature === 0) return legal[probabilities.indexOf(top)];
    const weights = probabilities.map((probability) => (probability / top) ** (1 / temperature));
    let left = random() * weights.reduce((sum, weight) => sum + weight);
    // Rounding may leave a little over, which then goes to the likeliest action.
    return legal.find((_, i) => (left -= weights[i]) < 0) ?? legal[probabilities.indexOf(top)];
  }

  async analyse(given, options = {}) {
    const { legal, seconds } = checkOptions(options);
    if (seconds !== undefined && !(typeof seconds === "number" && seconds > 0)) throw new Error(`seconds must be a number above 0, not ${seconds}`);
    if (legal !== undefined) checkList(legal);
    // A caller with rules of its own may play on through a draw that these would call.
    const position = this.#unfinished(legal ? this.#position(given, options).reopen() : this.#position(given, options));
    const among = legal?.map((action) => position.actionName(position.actionIndex(action))) ?? position.legalActions();
    return this.#search.analyse(position, among, options);
  }

  async evaluate(position, options = {}) {
    return (await this.evaluateBatch([{ ...checkOptions(options), position }]))[0];
  }

  async evaluateBatch(queries) {
    return this.#model.run(queries.map((query) => this.encode(query.position, query)));
  }

  encode(position, options = {}) {
    let { legal, rules = {}, optional = {} } = checkOptions(options);
    if (legal === undefined) legal = (position = this.#unfinished(this.#position(position, { rules }))).legalActions();
    checkList(legal);
    checkNames("rule", rules, Object.keys(this.manifest.rules));
    const optionals = this.manifest.counters.filter((counter) => counter.default !== null);
    checkNames("optional counter", optional, optionals.map((counter) => counter.name));

    const plain = typeof position === "string" ? this.#read(position, legal, rules) : position;
    const codes = this.manifest.piece_letters.length;
    const { size } = layoutOf(this.manifest.board);
    if (plain?.board?.length !== size || !plain.board.every((code) => code >= 0 && code < codes)) {
      throw new Error(`a position is its text, or has a board of ${size} piece codes and counters`);
    }
    const given = plain.counters;
    const counters = this.manifest.counters.map(({ name, default: usual }) => {
      const value = optional[name] ?? given?.[name] ?? usual;
      if (!Number.isInteger(value)) throw new Error(`the counter ${name} must be a whole number, not ${value}`);
      return value;
    });
    const side = SIDES[given.player];
    if (!side) throw new Error("the counter player must be 0 or 1");
    const indices = legal.map((action) => {
      if (Object.hasOwn(this.manifest.actions[side], action)) return this.manifest.actions[side][action];
      throw new Error(`"${action}" is not an action of ${side} in ${this.manifest.game}`);
    });
    return { board: Array.from(plain.board), counters, indices };
  }

  async release() {
    this.#search?.release();
    await this.#model.session?.release();
  }

  #position(given, { rules = {} }) {
    if (!this.game) {
      const lack = this.manifest.search ? "loadBot got a model, and no rules" : "this bundle holds no rules";
      throw new Error(`there must be a list of legal actions, and there is no search: ${lack}`);
    }
    if (!given?.game) return this.game.withRules(rules)[typeof given === "string" ? "parse" : "position"](given);
    if (given.game.name !== this.game.name) throw new Error(`this bot plays ${this.game.name}, not ${given.game.name}`);
    return given;
  }

  #unfinished(position) {
    if (position.outcome) throw new Error(`there is nothing to choose, because the game is over in "${position}"`);
    return position;
  }

  #read(text, legal, rules) {
    const readBoard = (field, size = this.manifest.board) => readFenBoard(field, this.manifest.piece_letters, size);
    try {
      return readPosition(text.trim(), { legal, rules: { ...this.manifest.rules, ...rules }, readBoard });
    } catch (error) {
      throw new Error(`cannot read the position "${text.slice(0, 160)}": ${error.message}`, { cause: error });
    }
  }
}

class Model {
  constructor(ort, session, manifest) {
    Object.assign(this, { ort, session, manifest });
  }

  /** For the search, whose positions need no checks. */
  evaluate(positions, legal) {
    const { first, size } = layoutOf(this.manifest.board);
    const row = ({ state }, i) => ({
      board: state.subarray(first, first + size),
      counters: this.manifest.counters.map(({ column }) => state[column]),
      indices: legal[i],
    });
    return this.run(positions.map(row));
  }

  async run(rows) {
    if (rows.length === 0) return [];
    if (!this.session) throw new Error("the network's own outputs need ONNX Runtime: loadBot(ort)");
    const width = this.manifest.num_actions;
    const mask = new Int8Array(rows.length * width);
    rows.forEach(({ indices }, row) => indices.forEach((index) => (mask[row * width + index] = 1)));
    const tensor = (type, data) => new this.ort.Tensor(type, data, [rows.length, data.length / rows.length]);
    const stacked = (key) => {
      const data = new Int32Array(rows.length * rows[0][key].length);
      rows.forEach((row, i) => data.set(row[key], i * row[key].length));
      return tensor("int32", data);
    };
    const { probabilities, value } = await this.session.run({ board: stacked("board"), counters: stacked("counters"), mask: tensor("int8", mask) });
    return rows.map(({ indices }, row) => ({
      probabilities: indices.map((index) => probabilities.data[row * width + index]),
      value: value.data[row],
    }));
  }
}

function checkOptions(options) {
  if (options === null || typeof options !== "object" || Array.isArray(options)) {
    throw new Error("after the position comes an object of options, such as { legal: [...] }");
  }
  return options;
}

function checkList(legal) {
  if (!Array.isArray(legal) || legal.length === 0) throw new Error("there must be a list of legal actions");
  if (new Set(legal).size < legal.length) throw new Error("a legal action is listed twice");
}
