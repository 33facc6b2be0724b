// Reads the notation of hex.py, for that game's bundles.

export function readPosition(text, { readBoard }) {
  const [, board, side] = /^(\S+)\s+([wb])$/.exec(text) ?? [];
  if (!side) throw new Error("it needs a board, and then w or b");
  return { board: readBoard(board), counters: { player: "wb".indexOf(side) } };
}
