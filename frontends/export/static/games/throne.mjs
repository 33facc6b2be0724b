// Throne's notation, such as "8/8/8/8/8/8/8/8 w 3 - - - 1".

import { SIDES, squareName, squareOf } from "./common.mjs";

const KINDS = "PRNBQK"; // by level, from 1
const KIND_NAMES = ["pawn", "rook", "knight", "bishop", "queen", "king"];
const LISTED = ["KQRBNP", "kqrbnp"];
const HOMES = "RNBQKBNR" + "P".repeat(8) + ".".repeat(32) + "p".repeat(8) + "rnbqkbnr";
const FULL_ARMY = "KQRRBBNNPPPPPPPP"; // where a manifest names none
const FIELDS = {
  "the board": /./,
  "the side whose turn it is": /^[wb]$/,
  "actions left": /^[0-3]$/,
  "the graveyards": /^(-|[PRNBQK]+)$/i,
  holding: /^(-|w|b|wb)$/,
  "the pending choice": /^(-|@[PRNBprnb]|x[a-h][1-8])$/,
  "the turn": /^\d{1,9}$/,
};

export function readPosition(text, { legal, rules, readBoard }) {
  const fields = text.split(/\s+/);
  if (fields.length !== 7) throw new Error(`it needs 7 fields, and has ${fields.length}`);
  Object.entries(FIELDS).forEach(([name, form], i) => {
    if (!form.test(fields[i])) throw new Error(`${name} cannot be "${fields[i]}"`);
  });
  const [board, side, actionsLeft, graveyards, holding, pending, turn] = fields;
  const last = rules.max_turns + (legal ? 0 : 1); // after the last turn, no action is legal
  if (turn < 1 || turn > last) throw new Error(`the turn must be from 1 to ${last}`);

  const mover = side === "w" ? 0 : 1;
  const entering = pending[0] === "@" ? pending[1] : "";
  const wounded = pending[0] === "x" ? squareOf(pending.slice(1)) : -1;
  const counters = {
    player: wounded < 0 ? mover : 1 - mover, // a wounded piece's owner decides, out of turn
    mover,
    actions_left: Number(actionsLeft),
    turns_left: rules.max_turns + 1 - turn,
    entering: entering ? 1 + KINDS.indexOf(entering.toUpperCase()) : 0,
    wounded,
    white_holding: Number(holding.includes("w")),
    black_holding: Number(holding.includes("b")),
  };
  const armies = (rules.white_army ?? FULL_ARMY).toUpperCase() + (rules.black_army ?? FULL_ARMY).toLowerCase();
  for (const letter of KINDS + KINDS.toLowerCase()) {
    const count = (pieces) => pieces.split(letter).length - 1;
    const reserve = count(armies) - count(board + graveyards + entering);
    if (reserve < 0) throw new Error(`there are too many ${letter}`);
    counters[`graveyard_${letter}`] = count(graveyards);
    counters[`reserve_${letter}`] = reserve;
  }
  return { board: readBoard(board), counters };
}

/** Refuses what can be written, and cannot arise. */
export function checkPosition(position, [, side, , , , pending, turn]) {
  const { mover, actions_left: actionsLeft } = position.counters;
  const letters = Array.from(HOMES, (_, square) => position.pieceAt(squareName(square)));
  const isMovers = (letter) => LISTED[mover].includes(letter);
  if (turn % 2 === mover) throw new Error(`turn ${turn} cannot be ${side}'s: White has the odd turns`);
  if (pending === "-") {
    if (!actionsLeft && !position.outcome) throw new Error("actions left can be 0 only with a choice pending or the game over");
    return;
  }
  if (position.outcome) throw new Error(`the choice ${pending} cannot be pending in a finished game`);
  if (actionsLeft === 3) throw new Error(`the choice ${pending} cannot be pending with three actions left`);
  if (pending[0] === "@") {
    if (!isMovers(pending[1])) throw new Error(`the entering piece ${pending} is not the mover's`);
    const homes = letters.filter((letter, square) => !letter && HOMES[square] === pending[1]);
    if (homes.length < 2) throw new Error(`the pending choice ${pending} needs two empty home squares to choose from`);
    return;
  }
  const wounded = position.pieceAt(pending.slice(1));
  const found = !wounded ? "no piece" : "Kk".includes(wounded) ? "a king" : isMovers(wounded) && "one of the mover's pieces";
  if (found) throw new Error(`the pending choice ${pending} names a square that holds ${found}`);
  if (position.legalActions().length < 2) throw new Error(`the pending choice ${pending} needs a pawn on another square to choose from`);
}

const list = (counters, place, side) => [...LISTED[side]].map((letter) => letter.repeat(counters[`${place}_${letter}`])).join("");
const holders = (counters) => SIDES.filter((side) => counters[`${side}_holding`]);

export function writePosition({ board, counters }, { rules, writeBoard }) {
  const { mover, entering, wounded } = counters;
  return [
    writeBoard(board),
    "wb"[mover],
    counters.actions_left,
    list(counters, "graveyard", 0) + list(counters, "graveyard", 1) || "-",
    holders(counters).map((side) => side[0]).join("") || "-",
    entering ? `@${(mover ? KINDS.toLowerCase() : KINDS)[entering - 1]}` : wounded < 0 ? "-" : `x${squareName(wounded)}`,
    rules.max_turns + 1 - counters.turns_left,
  ].join(" ");
}

export function describePosition({ counters }) {
  const lines = { "Actions left": String(counters.actions_left), "Turns left": String(counters.turns_left) };
  if (counters.entering) lines.Choice = `where to place the ${KIND_NAMES[counters.entering - 1]}`;
  if (counters.wounded >= 0) lines.Choice = `whether a pawn dies for ${squareName(counters.wounded)}`;
  if (holders(counters).length) lines.Holding = holders(counters).join(" and ");
  for (const place of ["graveyard", "reserve"]) {
    ["White", "Black"].forEach((owner, side) => (lines[`${owner}'s ${place}`] = list(counters, place, side) || "-"));
  }
  return lines;
}
