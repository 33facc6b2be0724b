// Throne in words: the guide, the lesson, and the story of each action.

import { capital, count, die, el, letterFor, nameOf, readBoard, sprite, token } from "../parts.js";
import { facts } from "./plain.js";

export const BY_LEVEL = "prnbqk";
const ROOK_DEFENCE = 5;
const FULL_ARMY = "KQRRBBNNPPPPPPPP";

export const level = (letter) => 1 + BY_LEVEL.indexOf(letter.toLowerCase());

/** How many of a piece are neither on the board nor dead. Below zero in a position that has too many. */
export const inReserve = (letter, { board, dead }, rules) =>
  count(rules.white_army + rules.black_army.toLowerCase(), letter) - count(Object.values(board).join("") + dead, letter);

export function parse(text) {
  const [, mover, left, dead, holding, pending, turn] = text.split(" ");
  const side = mover === "w" ? "white" : "black";
  return { board: readBoard(text), mover: side, left: Number(left), dead, holding, pending, turn: Number(turn) };
}

export const isBeaten = (square, after) => after.pending === `x${square}` || !after.board[square];
export const hasArrived = (before, after) => after.pending[0] === "@" || Object.keys(after.board).length > Object.keys(before.board).length;

export function gift(letter, rules) {
  return {
    p: "Can die in place of a piece that has lost a fight, other than a king.",
    r: `Defends at ${ROOK_DEFENCE}.`,
    n: `May take two steps in one action${rules.knight_turns ? "" : ", in a line"}, through an empty square.`,
    b: "Revives a dead piece of yours on an empty home square.",
    q: "Charges with all the turn's actions, at +1 for each spare one. Revives without a bishop.",
    k: `Converts ${rules.convert_range === "any" ? "an enemy anywhere" : "an adjacent enemy"}, never the king, if a dead piece of yours of that kind has an empty home: the enemy dies, and yours returns.`,
  }[letter.toLowerCase()];
}

export const failedSummon = (rules) => (rules.failed_summon === "turn" ? "ends your turn" : "wastes the action");

const BLACK_KING = "Killing the black king ends nothing.";

const limit = (rules) => `turn ${rules.max_turns}`;
const blackGoal = (rules) => `kill the white king${rules.on_limit === "black" ? `, or hold out until ${limit(rules)} ends` : ""}`;

const pieces = (rules) => facts([...BY_LEVEL].map((letter) => [letter.toUpperCase(), `${level(letter)} · ${capital(nameOf(letter))}`, gift(letter, rules)]));

function army(owner, letters) {
  const kinds = [...new Set(letters)].map((letter) => `${count(letters, letter)} ${nameOf(letter)}${count(letters, letter) > 1 ? "s" : ""}`);
  return letters !== FULL_ARMY && `${owner} owns only ${new Intl.ListFormat("en-GB").format(kinds)}.`;
}

export function ruleChanges(rules) {
  return [
    rules.on_limit === "draw" && `The game is drawn when ${limit(rules)} ends.`,
    rules.counterattack && "A higher defence kills the attacker.",
    rules.sacrifice === "swap" && "A saved piece moves to its pawn's square.",
    rules.black_needs_king && "Black can attack the white king only while its own is on the board.",
    army("White", rules.white_army),
    army("Black", rules.black_army),
  ].filter(Boolean);
}

function variants(rules) {
  const notes = ruleChanges(rules);
  return notes.length ? [el("h3", "In this game"), el("p", notes.join(" "))] : [];
}

export const guide = (rules) => [
  el("h3", "The goal"),
  el("p", el("b", "White"), " must walk its king to the throne, e8. ", el("b", "Black"), ` must ${blackGoal(rules)}. ${BLACK_KING}`),
  el("h3", "Levels and gifts"),
  pieces(rules),
  el("h3", "Moves and fights"),
  el("p", "All pieces step, and attack, one square up, down, left or right. Each side adds a die to its level, and a higher attack kills."),
  el("h3", "A turn"),
  el("p", `It has three actions. Hold and Regroup take all three. A failed summon ${failedSummon(rules)}.`),
  variants(rules),
];

export function lesson(rules) {
  const card = (title, figure, text) => el("section", el("div.figure", figure), el("h3", title), el("p", text));
  const throne = el("span.token.throne", sprite("crown", "crown"));
  const cards = [
    card("Win", [token("K"), "→", throne], `White wins by walking its king onto the golden throne, e8. Black must ${blackGoal(rules)}. ${BLACK_KING}`),
    card("Summon", [die(3), "→", token("N")], `The board starts empty. Roll, and the piece of that level arrives on a square where it starts in chess. The summon fails if your reserve has no such piece (the dead are not in it), or if its home squares are all taken. That ${failedSummon(rules)}.`),
    card("Move and fight", [token("N"), "3+", die(5), ">", token("b"), "4+", die(2, "black")], "A piece steps, or attacks, one square up, down, left or right. Each side adds a die to its level. Only a higher attack kills, and the attacker stays put."),
  ];
  return [
    el("p.lead", "The black king has stolen the throne, and the white king wants it back. A turn has ", el("b", "three actions"), ": summon, move and attack, in any mix."),
    el("div.lessons", cards),
    el("h3", "Each piece has a level and a gift"),
    pieces(rules),
    el("h3", "Other ways to spend a turn"),
    facts([
      [null, "Hold", "Takes the whole turn, so it must come first. You get +1 in every fight until your next turn is over."],
      [null, "Regroup", "Takes the whole turn too. Your pieces go back to their home squares, where those are free."],
      [null, "End the turn", "After an action or two, you may give up the rest."],
    ]),
    variants(rules),
    el("p.faint", "Throne is our name for a game by Jotun Raivoso. It has no check and no promotion."),
  ];
}

/** What an action would do, as an order. */
export function summary({ kind, source, target }, { board, pending }) {
  const on = (square) => `${nameOf(board[square])} on ${square}`;
  return {
    summon: () => "Summon",
    hold: () => "Hold",
    regroup: () => "Regroup",
    end: () => "End the turn",
    move: () => `${capital(nameOf(board[source]))} ${source} to ${target}`,
    attack: () => `${capital(on(source))} attacks ${target}`,
    charge: () => `${capital(on(source))} charges ${target}`,
    place: () => `Place the ${nameOf(pending[1])} on ${target}`,
    revive: () => `Revive the ${nameOf(homeOf(target))} on ${target}`,
    convert: () => `Convert the ${on(target)}`,
    accept: () => `Let the ${on(pending.slice(1))} die`,
    sacrifice: () => `Sacrifice the ${on(target)}`,
  }[kind]();
}

/** The letter, in lower case, of the piece whose home a square is. */
export const homeOf = ([file, rank]) => ("27".includes(rank) ? "p" : "rnbqkbnr"["abcdefgh".indexOf(file)]);

export function narrate(played, text, rules) {
  const [before, after] = [parse(text), parse(played.position)];
  const { kind, source, target, dice } = played;
  if (kind === "summon") {
    const letter = letterFor(before.mover, BY_LEVEL[dice[0] - 1]);
    if (hasArrived(before, after)) return { text: `Summons a ${nameOf(letter)}` };
    const why = inReserve(letter, before, rules) ? "no empty home" : "none in reserve";
    const lost = before.left > 1 && after.mover !== before.mover;
    return { text: `Fails to summon a ${nameOf(letter)}: ${why}`, sums: lost && "The rest of the turn is lost." };
  }
  if (kind === "move") return { text: summary(played, before) };
  if (!dice.length) return { text: summary(played, before).replace(/^\w+/, "$&s") }; // "Hold" becomes "Holds"
  const [attack, defence] = [played.fight.attack, played.fight.defence].map((strength, side) => `${strength} + ${dice[side]} = ${strength + dice[side]}`);
  const verb = !after.board[target] ? "kills" : isBeaten(target, after) ? "beats" : after.board[source] ? "fails against" : "dies attacking";
  const attacker = `${kind === "charge" ? "Charging " : ""}${nameOf(before.board[source])}`;
  return { text: `${capital(attacker)} ${verb} the ${nameOf(before.board[target])} on ${target}`, sums: `${attack} against ${defence}` };
}
