// Reads a FEN. Its last two fields may be left out together.

const SET_SIZES = { N: 2, B: 2, R: 2, Q: 1 };
const PAWNS = 8;
const PAWN_CODES = [1, 7]; // White's and Black's
const RIGHTS = { K: "white_kingside", Q: "white_queenside", k: "black_kingside", q: "black_queenside" };
const FIELDS = {
  "the board": /./,
  "the side to move": /^[wb]$/,
  "the castling rights": /^(-|[KQkq]{1,4})$/,
  "the en passant square": /^(-|[a-h][36])$/,
  "the halfmove clock": /^\d{1,5}$/,
  "the fullmove number": /^\d+$/,
};

export function readPosition(text, { legal, readBoard }) {
  const fields = text.split(/\s+/);
  if (fields.length === 4) fields.push("0", "1");
  if (fields.length !== 6) throw new Error(`a FEN needs 6 fields, or its first 4, and has ${fields.length}`);
  Object.entries(FIELDS).forEach(([name, form], i) => {
    if (!form.test(fields[i])) throw new Error(`${name} cannot be "${fields[i]}"`);
  });
  const [pieces, side, castling, passed, clock] = fields;
  const board = readBoard(pieces);
  const player = side === "w" ? 0 : 1;

  // Many programs name the square after every double step. It counts only if a pawn may capture there.
  const enPassant = legal.some((move) => move.slice(2) === passed && board[square(move)] === PAWN_CODES[player]);
  const counters = { player, en_passant: enPassant ? square(passed) : -1, halfmove_clock: Number(clock) };
  for (const [letter, name] of Object.entries(RIGHTS)) {
    counters[`${name}_castling`] = Number(castling.includes(letter));
  }
  for (const own of [(letter) => letter, (letter) => letter.toLowerCase()]) {
    const count = (letter) => pieces.split(own(letter)).length - 1;
    let pawns = PAWNS - count("P");
    for (const [letter, size] of Object.entries(SET_SIZES)) {
      counters[`captured_${own(letter)}`] = Math.max(size - count(letter), 0);
      pawns -= Math.max(count(letter) - size, 0); // a promoted pawn was not captured
    }
    if (pawns < 0) throw new Error(`a side has more than ${PAWNS} pawns and promoted pieces`);
    counters[`captured_${own("P")}`] = pawns;
  }
  return { board, counters };
}

function square(name) {
  return "abcdefgh".indexOf(name[0]) + 8 * (name[1] - 1);
}
