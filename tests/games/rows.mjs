// The notation of rows.py.

export function readPosition(text, { readBoard }) {
  const [board, side, last, ending, result] = text.split(" ");
  return { board: readBoard(board), counters: { player: "wb".indexOf(side), last: +last, ending: +ending, result: +result } };
}

export function writePosition({ board, counters }, { writeBoard }) {
  return [writeBoard(board), "wb"[counters.player], counters.last, counters.ending, counters.result].join(" ");
}
