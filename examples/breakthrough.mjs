// Reads the notation of breakthrough.py. `trono export` finds it here, and puts it in that game's bundles.

export function readPosition(text, { readBoard }) {
  const [board, side, ...rest] = text.split(/\s+/);
  if (!["w", "b"].includes(side) || rest.length > 0) throw new Error("it needs a board, and then w or b");
  return { board: readBoard(board), counters: { player: side === "w" ? 0 : 1 } };
}
