import { capital, el, letterFor, nameOf, other, tray } from "../parts.js";
import { facts } from "./plain.js";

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
  option({ name, source, target }, { position }) {
    const promotion = name[4];
    const summary = `${capital(nameOf(position.board[source]))} ${source} to ${target}`;
    if (!promotion) return { summary };
    const title = capital(nameOf(promotion));
    return { title, icon: letterFor(position.player, promotion), summary: `${summary}, as a ${nameOf(promotion)}` };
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
  alerts: (position) => Object.keys(position.board).filter((square) => inCheck(position) && position.board[square] === letterFor(position.player, "k")),
  trays: ({ details }, side) => tray("Captured", details[`${capital(other(side))}'s losses`], "grave"),

  tidy([board, mover, castling = "-", , clock = "0", move = "1"], pieces) {
    const stands = (right) => /^(KR|kr)$/.test(CASTLES[right]?.map((square) => pieces[square]).join(""));
    return [board, mover, [...castling].filter(stands).join("") || "-", "-", clock, move];
  },
};
