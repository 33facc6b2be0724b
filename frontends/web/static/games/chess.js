import { capital, count, el, letterFor, nameOf, other, readBoard, tray } from "../parts.js";
import { facts, MOVER } from "./plain.js";

const MOVES = {
  k: "One square in any direction. To castle, move it two squares toward a rook.",
  q: "Any distance along a rank, a file or a diagonal.",
  r: "Any distance along a rank or a file.",
  b: "Any distance along a diagonal.",
  n: "Two squares one way and one across, over anything.",
  p: "One square ahead, or two at first. It captures diagonally, and is promoted on the last rank.",
};
const CASTLES = { K: ["e1", "h1"], Q: ["e1", "a1"], k: ["e8", "h8"], q: ["e8", "a8"] };

const inCheck = (position) => "In check" in position.details;

function canCastle(right, [board]) {
  const pieces = readBoard(board);
  return CASTLES[right].map((square) => pieces[square]).join("") === (/[KQ]/.test(right) ? "KR" : "kr");
}

/** The squares that the other side's pawn may just have passed over. */
function passedSquares([board, mover]) {
  const [pieces, [home, passed, reached], pawn] = [readBoard(board), ...(mover === "w" ? ["765", "p"] : ["234", "P"])];
  const files = [..."abcdefgh"].filter((file) => pieces[file + reached] === pawn && !pieces[file + passed] && !pieces[file + home]);
  return files.map((file) => file + passed);
}

/** What `side` has taken so far. The board alone cannot tell a promotion from a capture, so this reads the moves. */
function captures({ start, history, ply }, side) {
  const boards = [start, ...history.slice(0, ply).map((played) => played.position)].map((text) => text.split(" ")[0]);
  const taken = (played, number) => [..."qrbnp"].map((kind) => letterFor(other(side), kind))
    .find((letter) => played.player === side && count(boards[number + 1], letter) < count(boards[number], letter));
  return history.slice(0, ply).map(taken).join("");
}

export default {
  tagline: "The classic, with no dice",
  goals: { white: "Move first", black: "Move second" },
  endings: {
    checkmate: "Checkmate: the king is attacked, and has no way out.",
    stalemate: "Stalemate: the side to move has no legal move, and is not in check.",
    insufficient_material: "Neither side has the pieces to give mate.",
    fifty_moves: "Fifty moves have passed with no capture and no pawn's move.",
    threefold_repetition: "The same position has stood three times.",
  },
  examples: {
    Start: "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
    "Kings only": "4k3/8/8/8/8/8/8/4K3 w - - 0 1",
    "Pawn race": "8/6k1/8/P7/7p/8/1K6/8 w - - 0 1",
    "Mate with a rook": "8/8/8/4k3/8/8/8/R3K3 w - - 0 1",
  },
  notation: "The text is FEN.",

  guide: () => [
    el("h3", "The goal"),
    el("p", "Checkmate the other king: attack it so that it cannot escape. No move may leave your own king attacked."),
    el("h3", "The pieces"),
    facts(Object.entries(MOVES).map(([letter, note]) => [letter.toUpperCase(), capital(nameOf(letter)), note])),
    el("h3", "Draws"),
    el("p", "Stalemate, a third repetition, fifty quiet moves and too few pieces all end the game at once."),
  ],

  question: () => "Promote the pawn to a…",
  option({ name, notation }, { position }) {
    const promotion = name[4];
    if (!promotion) return { summary: notation };
    return { title: capital(nameOf(promotion)), icon: letterFor(position.player, promotion), summary: notation };
  },

  advise({ view: { position }, selected, myDecision }) {
    const letter = position.board[selected];
    if (!myDecision) return { text: "" };
    if (letter) return { text: `${capital(nameOf(letter))}. ${MOVES[letter.toLowerCase()]}` };
    if (inCheck(position)) return { urgent: true, text: "Your king is in check. Move it, block the attack, or take the attacker." };
    return { text: "Click a piece to see its moves, and then a marked square." };
  },
  narrate: (played, before) => ({ text: `${before.split(" ")[5]}${played.player === "white" ? "." : "…"} ${played.notation}` }),
  gauge: ({ position: { details } }) => [el("span", `Move ${details.Move}`), el("span", `Halfmove clock ${details["Halfmove clock"]}`)],
  details: () => [],
  alerts: (position) => Object.keys(position.board).filter((square) => inCheck(position) && position.board[square] === letterFor(position.player, "k")),
  trays: (view, side) => [tray("Captured", captures(view, side), "grave")],

  fields: () => [
    MOVER,
    { name: "passed", title: "En passant", at: 3, kind: "menu", options: (fields) => Object.fromEntries([["-", "None"], ...passedSquares(fields).map((square) => [square, square])]) },
    { name: "clock", title: "Halfmove clock", at: 4, kind: "number", min: 0 },
    { name: "move", title: "Move", at: 5, kind: "number", min: 1 },
    { name: "castling", title: "Castling", at: 2, kind: "flags", flags: { K: "White O-O", Q: "White O-O-O", k: "Black O-O", q: "Black O-O-O" }, possible: canCastle },
  ],
  tidy([board, mover = "w", castling = "-", passed, clock = "0", move = "1"], { before }) {
    // A king and a rook that have just been put at home may castle, until the user says otherwise.
    const rights = Object.keys(CASTLES).filter((right) => canCastle(right, [board]) && (castling.includes(right) || !canCastle(right, before)));
    return [board, mover, rights.join("") || "-", passedSquares([board, mover]).includes(passed) ? passed : "-", clock, move];
  },
};
