// Reads a Throne position, such as "8/8/8/8/8/8/8/8 w 3 - - - 1".

const KINDS = "PRNBQK"; // by level, from 1
const SET_SIZES = { P: 8, R: 2, N: 2, B: 2, Q: 1, K: 1 };
const FIELDS = {
  "the board": /./,
  "the side whose turn it is": /^[wb]$/,
  "actions left": /^[0-3]$/,
  "the graveyards": /^(-|[PRNBQK]+)$/i,
  holding: /^(-|w|b|wb)$/,
  "the pending choice": /^(-|@[PRNBprnb]|x[a-h][1-8])$/,
  "the turn": /^\d+$/,
};

export function readPosition(text, { rules, readBoard }) {
  const fields = text.split(/\s+/);
  if (fields.length !== 7) throw new Error(`it needs 7 fields, and has ${fields.length}`);
  Object.entries(FIELDS).forEach(([name, form], i) => {
    if (!form.test(fields[i])) throw new Error(`${name} cannot be "${fields[i]}"`);
  });
  const [board, side, actionsLeft, graveyards, holding, pending, turn] = fields;
  if (turn < 1 || turn > rules.max_turns) throw new Error(`the turn must be from 1 to ${rules.max_turns}`);

  const mover = side === "w" ? 0 : 1;
  const entering = pending[0] === "@" ? pending[1] : "";
  const wounded = pending[0] === "x" ? "abcdefgh".indexOf(pending[1]) + 8 * (pending[2] - 1) : -1;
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
  for (const letter of KINDS + KINDS.toLowerCase()) {
    const count = (pieces) => pieces.split(letter).length - 1;
    const reserve = SET_SIZES[letter.toUpperCase()] - count(board + graveyards + entering);
    if (reserve < 0) throw new Error(`there are too many ${letter}`);
    counters[`graveyard_${letter}`] = count(graveyards);
    counters[`reserve_${letter}`] = reserve;
  }
  return { board: readBoard(board), counters };
}
