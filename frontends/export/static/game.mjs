// The game's rules, which rules.wasm holds. README.md shows how to use them; game.d.mts has the types.

import { checkNames, checkWhole, Heap, layoutOf, read, readFenBoard, section, SIDES, squareName, SQUARES, writeFenBoard } from "./common.mjs";
import * as notation from "./position.mjs";

const [PLAYER, ENDING, RESULT] = [SQUARES, SQUARES + 1, SQUARES + 2];
const DIE_FACES = 6;
const MAX_NUMBER = 32767; // in a state

export async function loadGame(bytes, { rules = {} } = {}) {
  const module = await WebAssembly.compile(bytes ?? (await read(new URL("./rules.wasm", import.meta.url))));
  const about = section(module, "rules");
  return new Game(new Kernels(about, (await WebAssembly.instantiate(module)).exports), about.rules).withRules(rules);
}

/** The module's functions, with room for their arguments. Each call is done before the next begins. */
class Kernels {
  constructor(about, exports) {
    const { width, max_legal: maxLegal, max_dice: maxDice } = about;
    const [heap, most] = [new Heap(exports), DIE_FACES ** maxDice];
    const arrays = Object.entries({
      flags: [Uint8Array, about.flags.length],
      state: [Int16Array, width],
      actions: [Int16Array, Math.max(maxLegal, 2)],
      dice: [Int8Array, maxDice],
      odds: [Float64Array, most],
      results: [Int16Array, most * width],
    }).map(([name, [Type, length]]) => [name, Type, heap.reserve(length * Type.BYTES_PER_ELEMENT), length]);
    for (const [name, ...array] of arrays) this[name] = heap.view(...array);
    Object.assign(this, { about, exports });
  }

  /** Gives undefined if the game has no such function. An array is passed by its address. */
  call(name, flags, state, ...others) {
    this.flags.set(flags);
    this.state.set(state);
    return this.exports[name]?.(this.flags.byteOffset, this.state.byteOffset, ...others.map((each) => each.byteOffset ?? each));
  }

  result(place) {
    return this.results.slice(place * this.about.width, (place + 1) * this.about.width);
  }
}

/** The value as Python keeps it. */
function checkRule(what, value, { values, least, most, pieces, required }) {
  if (pieces) return checkPieces(what, value, pieces, required);
  if (!values) return checkWhole(what, value, least, most);
  if (!values.includes(value)) throw new Error(`${what} must be ${values.map(quoted).join(" or ")}, not ${quoted(value)}`);
  return value;
}

function checkPieces(what, value, pieces, required) {
  const given = typeof value === "string" ? value.toUpperCase() : "";
  const count = (letters, letter) => letters.split(letter).length - 1;
  if (!given || [...new Set(given)].some((letter) => count(given, letter) > count(pieces, letter))) {
    throw new Error(`${what} must be some of the letters ${pieces}, not ${quoted(value)}`);
  }
  const missing = [...required].find((letter) => !given.includes(letter));
  if (missing) throw new Error(`${what} must have a ${missing}, without which that side cannot play`);
  return [...new Set(pieces)].map((letter) => letter.repeat(count(given, letter))).join("");
}

class Game {
  #kernels;
  #shared; // with its positions

  constructor(kernels, rules) {
    const { about } = kernels;
    const flags = about.flags.map(([rule, value]) => Number(rules[rule] === value));
    const tools = {
      rules,
      readBoard: (field, size = about.board) => readFenBoard(field, about.piece_letters, size),
      writeBoard: (board, size = about.board) => writeFenBoard(board, about.piece_letters, size),
    };
    this.#kernels = kernels;
    const layout = layoutOf(about.board);
    const squares = Array.from({ length: layout.size }, (_, square) => squareName(square, layout.stride));
    this.#shared = { game: this, about, kernels, tools, layout, squares, call: (name, ...rest) => kernels.call(name, flags, ...rest) };
    Object.freeze(Object.assign(this, { name: about.name, rules: Object.freeze(rules) }));
  }

  withRules(rules) {
    const { options, any_rules: anyRules } = this.#shared.about;
    checkNames("rule", rules, Object.keys(options));
    const checked = Object.entries(rules).map(([name, value]) => [name, checkRule(`the rule ${name}`, value, options[name])]);
    const changes = checked.filter(([name, value]) => value !== this.rules[name]);
    for (const [name] of changes) {
      if (!anyRules || !notation.writePosition) throw new Error(`this bundle has ${name}=${this.rules[name]} built in; export another with --rule`);
    }
    return changes.length ? new Game(this.#kernels, { ...this.rules, ...Object.fromEntries(changes) }) : this;
  }

  start() {
    const { about } = this.#shared;
    return this.rules === about.rules ? this.position(about.start) : this.parse(about.start_text);
  }

  parse(text) {
    if (typeof text !== "string") throw new Error(`a position is written as text, not as ${typeof text}`);
    try {
      const position = this.position(notation.readPosition(text.trim(), this.#shared.tools));
      notation.checkPosition?.(position, text.trim().split(/\s+/));
      return position;
    } catch (error) {
      throw new Error(`invalid position ${quoted(text)}: ${error.message}`, { cause: error });
    }
  }

  position(given) {
    const { about, kernels, layout, call } = this.#shared;
    if (!given?.board) {
      if (given?.length !== about.width) throw new Error(`a state of ${this.name} is ${about.width} numbers`);
      return new Position(this.#shared, Int16Array.from(given));
    }
    const [state, counters] = [Int16Array.from(about.start), given.counters ?? {}];
    if (given.board.length !== layout.size) throw new Error(`a board is ${layout.size} piece codes`);
    state.set(given.board.map((code) => checkWhole("a piece code", code, 0, about.piece_letters.length - 1)), layout.first);
    for (const [name, column] of Object.entries(about.columns)) {
      state[column] = checkWhole(`the counter ${name}`, counters[name] ?? state[column], -MAX_NUMBER, MAX_NUMBER);
    }
    checkWhole("the counter player", state[PLAYER], 0, 1);
    call("judge", state);
    return new Position(this.#shared, kernels.state.slice());
  }
}

class Position {
  #shared;
  #state;
  #legal;

  constructor(shared, state) {
    this.#shared = shared;
    this.#state = state;
  }

  get game() { return this.#shared.game; }
  get state() { return this.#state.slice(); }
  get player() { return SIDES[this.#state[PLAYER]]; }
  get inCheck() { return Boolean(this.#call("in_check")); }
  get details() { return notation.describePosition?.(this) ?? {}; }

  get board() {
    const { first, size } = this.#shared.layout;
    return Array.from(this.#state.subarray(first, first + size));
  }

  get counters() {
    return Object.fromEntries(Object.entries(this.#shared.about.columns).map(([name, column]) => [name, this.#state[column]]));
  }

  get outcome() {
    const [ending, result] = [this.#state[ENDING], this.#state[RESULT]];
    return ending ? { winner: result ? SIDES[Number(result < 0)] : null, reason: this.#shared.about.endings[ending - 1] } : null;
  }

  pieceAt(square) {
    const { layout, squares } = this.#shared;
    if (!squares.includes(square)) throw new Error(`${quoted(square)} is not a square from a1 to ${squares.at(-1)}`);
    const code = this.#state[layout.first + squares.indexOf(square)];
    return code ? this.#shared.about.piece_letters[code] : null;
  }

  legalIndices() {
    const { actions } = this.#shared.kernels;
    this.#legal ??= Array.from(actions.slice(0, this.#call("legal", actions)).sort());
    return [...this.#legal];
  }

  legalActions() {
    return this.legalIndices().map((index) => this.actionName(index));
  }

  actionName(index) {
    const [{ actions, renames }, side] = [this.#shared.about, this.#state[PLAYER]];
    if (!Number.isInteger(index) || !actions[side][index]) throw new Error(`${quoted(index)} is not an action index of ${this.game.name}`);
    return renames[side][index]?.find(([square, code]) => this.#state[square] === code)?.[2] ?? actions[side][index];
  }

  actionIndex(action) {
    if (typeof action !== "string" && typeof action !== "number") throw new Error(`an action is a name or an index, not ${quoted(action)}`);
    const index = this.legalIndices().find((each) => each === action || this.actionName(each) === action);
    if (index === undefined) throw new Error(`illegal action ${quoted(action)} in "${this}"${this.outcome ? ": the game is over" : ""}`);
    return index;
  }

  diceNeeded(action) {
    return this.#call("dice_needed", this.actionIndex(action));
  }

  roll(action, random = Math.random) {
    return Array.from({ length: this.diceNeeded(action) }, () => 1 + Math.floor(DIE_FACES * random()));
  }

  play(action, dice = this.roll(action)) {
    const [{ kernels }, index] = [this.#shared, this.actionIndex(action)];
    const needed = this.#call("dice_needed", index);
    if (!Array.isArray(dice) || dice.length !== needed || ![...dice].every((die) => Number.isInteger(die) && die >= 1 && die <= DIE_FACES)) {
      const wanted = needed ? `${needed} ${needed === 1 ? "die" : "dice"} from 1 to ${DIE_FACES}` : "no dice";
      throw new Error(`"${this.actionName(index)}" takes ${wanted}, and got ${quoted(dice)}`);
    }
    kernels.dice.fill(1).set(dice);
    this.#call("apply", index, kernels.dice, kernels.results);
    return new Position(this.#shared, kernels.result(0));
  }

  transitions(action) {
    const { kernels } = this.#shared;
    const length = this.#call("transitions", this.actionIndex(action), kernels.odds, kernels.results);
    return Array.from({ length }, (_, i) => ({ probability: kernels.odds[i], position: new Position(this.#shared, kernels.result(i)) }));
  }

  fight(action) {
    const { actions: strengths } = this.#shared.kernels;
    return this.#call("fight", this.actionIndex(action), strengths) ? { attack: strengths[0], defence: strengths[1] } : null;
  }

  winningAction() {
    const index = this.#call("winning");
    return index < 0 ? null : this.actionName(index);
  }

  spell(action) {
    const name = this.actionName(this.actionIndex(action));
    return notation.spellAction?.(this, name) ?? name;
  }

  reopen() {
    if (!this.outcome) return this;
    this.#call("reopen");
    return new Position(this.#shared, this.#shared.kernels.state.slice());
  }

  toString() {
    return notation.writePosition?.(this, this.#shared.tools) ?? this.#state.join();
  }

  toJSON() { return String(this); }
  [Symbol.for("nodejs.util.inspect.custom")]() { return `Position(${this})`; }

  #call(name, ...others) {
    return this.#shared.call(name, this.#state, ...others);
  }
}

const quoted = (value) => String(JSON.stringify(value)).slice(0, 160);
