// Throne's clicks and prompts.

import { capital, die, el, labelled, letterFor, nameOf, percent, piece, readBoard, sideOf, tray } from "../parts.js";
import { MOVER } from "./plain.js";
import { BY_LEVEL, failedSummon, gift, guide, hasArrived, homeOf, inReserve, isBeaten, lesson, level, narrate, parse, ruleChanges, summary } from "./throne-words.js";

const ACTIONS_PER_TURN = 3;
const GIFT_KEYS = { revive: "v", convert: "c" };

const squaresOf = ({ board }, letter) => Object.keys(board).filter((square) => board[square] === letter);
const oddsOf = (action, happens) => action.chances.reduce((sum, { probability, position }) => sum + probability * happens(parse(position)), 0);
const killOdds = (action) => percent(oddsOf(action, (after) => isBeaten(action.target, after)));

function origins({ kind, source, target }, position) {
  const own = (letter) => squaresOf(position, letterFor(position.player, letter));
  if (kind === "revive") return [kind, ...own("b")];
  if (kind === "convert") return [kind, ...own("k")];
  if (kind === "place" || kind === "sacrifice") return [null];
  return target ? [source] : [];
}

function mark(action, { position }) {
  const { kind, target } = action;
  const label = summary(action, parse(position.text));
  if (kind === "move") return { style: "step", label };
  if (action.chances.length) return { style: "fight", badge: killOdds(action), label: `${label}: ${killOdds(action)} to win` };
  if (kind === "sacrifice") return { style: "home", badge: kind, label };
  if (kind === "convert") return { style: "magic", badge: kind, label };
  const ghost = letterFor(position.player, homeOf(target));
  return kind === "place" ? { style: "home", ghost, label } : { style: "magic", badge: kind, ghost, label };
}

function option(action, { position }) {
  const now = parse(position.text);
  const words = { title: capital(action.kind), summary: summary(action, now) };
  if (action.kind === "convert") return { ...words, odds: "100%", note: "It dies, and your dead one returns. One action." };
  if (!action.chances?.length) return { ...words, note: words.summary };
  const { attack, defence } = action.fight;
  const cost = action.kind === "charge" ? `All ${now.left} actions` : "One action";
  return { ...words, odds: killOdds(action), note: `${attack} + a die against ${defence} + a die. ${cost}.` };
}

/** The six faces, each with the piece that it would bring. Those that would fail are dimmed. */
function summonFaces(summon, now, side) {
  const works = (face) => !summon || summon.chances.some(({ rolls, position }) => rolls.flat().includes(face) && hasArrived(now, parse(position)));
  const faces = [...BY_LEVEL].map((letter) => el(works(level(letter)) ? "span" : "span.fails", die(level(letter)), piece(letterFor(side, letter))));
  const row = el("span.faces", faces);
  row.setAttribute("aria-hidden", "true");
  return row;
}

/** Every button is always there, so that none moves or changes under a finger. */
function turnControls(session, now) {
  const { legal, selected, people, view } = session;
  const find = (kind) => legal.find((action) => action.kind === kind);
  const button = (id, title, note) => ({ id, title, note, key: id[0], onclick: find(id) && (() => session.play(find(id))) });
  const odds = find("summon") && oddsOf(find("summon"), (after) => hasArrived(now, after));
  const risk = [`${percent(odds)} `, el("span", `to bring a piece; a miss ${failedSummon(view.game.rules)}`)];
  const extra = summonFaces(find("summon"), now, people.length === 1 ? people[0] : now.mover);
  const summon = button("summon", "Summon", odds < 0.999 ? risk : el("span", "Roll the die to bring in a piece"));
  const gifts = Object.entries(GIFT_KEYS).map(([id, key]) => {
    const onclick = find(id) && (() => session.set({ selected: selected === id ? null : id }));
    return { id, title: capital(id), key, pressed: selected === id, onclick };
  });
  const enders = [["hold", "Hold", "Whole turn: +1"], ["regroup", "Regroup", "Whole turn"], ["end", "End turn", "Skip the rest"]];
  return [{ ...summon, extra, style: "wide.primary" }, ...enders.map((words) => ({ ...button(...words), style: "third" })), ...gifts];
}

/** What a newcomer should know or try next. */
function tip(session, now) {
  const { selected, view: { position, game } } = session;
  const letter = position.board[selected];
  if (selected === "revive") return "Click the home square of the piece that you want back.";
  if (selected === "convert") return "Click a marked enemy. It dies, and your dead piece of that kind returns.";
  if (letter) {
    const fights = session.offered().some((action) => action.chances.length);
    const whose = sideOf(letter) === now.mover ? "Your" : "An enemy";
    return `${whose} ${nameOf(letter)}, level ${level(letter)}. ${fights ? "Click a red square to attack it; the figure is your chance in that fight." : gift(letter, game.rules)}`;
  }
  const [king] = squaresOf(position, "K");
  if (!Object.values(position.board).some((each) => sideOf(each) === now.mover)) return "You have no piece on the board. Summon one: the die decides which.";
  if (now.mover === "white") {
    return king ? "Walk your king to the golden throne, and keep it away from strong enemies. Click a piece to see its moves." : "You need your king, and a 6 summons it. Or click a piece to move it.";
  }
  return king ? `Hunt the white king on ${king}, and keep it off the throne. Click a piece to see its moves.` : "The white king is not out yet. Raise an army, and put a guard on the throne.";
}

function advise(session) {
  const { position } = session.view;
  const now = parse(position.text);
  const subject = now.pending.slice(1);
  if (!session.myDecision) {
    const saving = now.pending[0] === "x";
    const text = saving ? `It may give up a pawn to save its piece on ${subject}.` : "Its actions appear on the board, one at a time.";
    return { text, controls: session.people.length ? turnControls(session, now) : [] };
  }
  if (now.pending[0] === "@") {
    const text = "It has several empty home squares. Click a green one; this costs no action.";
    return { title: `Place your ${nameOf(subject)}`, text, controls: turnControls(session, now) };
  }
  if (now.pending[0] === "x") {
    const [letter, accept] = [position.board[subject], session.legal.find((action) => action.kind === "accept")];
    const text = `Your ${nameOf(letter)} on ${subject} lost a fight. Click a green pawn to have it die instead. Either way, ${capital(now.mover)}'s turn then ${now.left ? "goes on" : "ends"}.`;
    const button = { id: "accept", key: "a", icon: letter, style: "wide", title: `Let the ${nameOf(letter)} die`, note: "Sacrifice nothing", onclick: () => session.play(accept) };
    return { title: `Save your ${nameOf(letter)}?`, text, urgent: true, controls: [button] };
  }
  return { text: tip(session, now), controls: turnControls(session, now) };
}

function gauge({ position, game }) {
  const { turn, left, mover } = parse(position.text);
  const pips = Array.from({ length: ACTIONS_PER_TURN }, (_, place) => el(place < left ? "i.full" : "i"));
  const actions = labelled(el("span.pips", el("span", `${capital(mover)}'s actions`), pips), `${capital(mover)} has ${left} actions left`);
  return [el("span", `Turn ${Math.min(turn, game.rules.max_turns)} of ${game.rules.max_turns}`), !position.outcome && actions];
}

function openChoices([, , , , , pending = "-"]) {
  const subject = pending.slice(1);
  return { "-": "None", ...(subject && { [pending]: pending[0] === "@" ? `Place a ${nameOf(subject)}` : `Save ${subject}` }) };
}

function tidy([board, mover = "w", left = "3", dead = "-", holding = "-", pending = "-", turn = "1"], { at, rules }) {
  // White has the odd turns, and none comes after the last.
  const odd = at === 6 ? turn % 2 : Number(mover === "w");
  let number = Math.min(Number(turn) || 1, rules.max_turns);
  if (number % 2 !== odd) number += odd || number === rules.max_turns ? -1 : 1;
  // A piece that is put down comes out of the graveyard if the reserve has none.
  for (const letter of dead.replace("-", "")) {
    if (inReserve(letter, { board: readBoard(board), dead }, rules) < 0) dead = dead.replace(letter, "");
  }
  if (at <= 1 || at === 6) pending = "-";
  return [board, odd ? "w" : "b", left === "0" && pending === "-" ? "3" : left, dead || "-", holding, pending, number];
}

export default {
  title: "Throne",
  tagline: "A race for the crown, with dice",
  variantTagline: (rules) => ruleChanges(rules).join(" "),
  unfamiliar: true,
  hasDice: true,
  goals: { white: "Take back the throne", black: "Kill the white king" },
  endings: {
    throne: "The white king has reached its throne.",
    regicide: "The white king is dead.",
    limit: "The last turn has ended, and the white king never reached the throne.",
  },
  examples: {
    Start: "8/8/8/8/8/8/8/8 w 3 - - - 1",
    "Storm the throne": "3qr3/3p1n2/4K3/3Q1N2/8/8/4P3/8 w 3 - - - 1",
    "Save the queen": "4k3/8/8/3q4/3Q4/8/1P3P2/4K3 b 1 - - xd4 2",
    "Revive, convert": "4q3/2n2p2/8/4K3/8/2B5/8/8 w 3 QNP - - 1",
  },
  notation: "A piece that is neither on the board nor dead is in reserve.",
  guide, lesson, narrate, origins, mark, option, advise, gauge,

  question: ({ target }, { position: { board } }) => (board[target] ? `The ${nameOf(board[target])} on ${target}` : `The square ${target}`),
  details: () => [],
  alerts: ({ text }) => [parse(text).pending.slice(1)],
  badge: ({ text }, side) => parse(text).holding.includes(side[0]) && el("span.holding", el("span", "holding "), "+1"),
  trays: ({ position: { details } }, side) => [
    tray("Reserve", details[`${capital(side)}'s reserve`]),
    tray("Graveyard", details[`${capital(side)}'s graveyard`], "grave"),
  ],

  fields: (rules) => [
    MOVER,
    { name: "turn", title: "Turn", at: 6, kind: "number", min: 1, max: rules.max_turns + 1 },
    { name: "left", title: "Actions left", at: 2, kind: "number", min: 0, max: ACTIONS_PER_TURN },
    { name: "pending", title: "Open choice", at: 5, kind: "menu", options: openChoices },
    { name: "holding", title: "Holding", at: 4, kind: "flags", flags: { w: "White", b: "Black" } },
    { name: "dead", title: "Graveyards", at: 3, kind: "pieces" },
  ],
  tidy,
};
