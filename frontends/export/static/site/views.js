// Positions and actions as the API of `trono play` shows them.

import { layoutOf, SIDES, squareName } from "../common.mjs";
import about from "./about.js";

const { stride } = layoutOf(about.offer.board);
const FACES = [1, 2, 3, 4, 5, 6];

export function positionView(position) {
  const pieces = position.board.map((_, square) => squareName(square, stride)).map((square) => [square, position.pieceAt(square)]);
  return {
    text: String(position),
    board: Object.fromEntries(pieces.filter(([, letter]) => letter)),
    marked_squares: about.marked_squares,
    details: position.details,
    player: position.player,
    outcome: position.outcome,
    legal: position.legalIndices().map((index) => ({ ...actionView(position, index), chances: chances(position, index) })),
  };
}

export function playedView(before, action, dice, after) {
  return { ...actionView(before, action), player: before.player, dice, position: String(after) };
}

export function actionView(position, action) {
  const index = position.actionIndex(action);
  const name = (square) => (square < 0 ? null : squareName(about.squares[SIDES.indexOf(position.player)][square], stride));
  const [source, target] = [about.sources[index], about.targets[index]].map(name);
  return { name: position.actionName(index), notation: position.spell(index), kind: about.kind_names[about.kinds[index]], source, target, fight: position.fight(index) };
}

const allRolls = (dice) => (dice ? allRolls(dice - 1).flatMap((roll) => FACES.map((face) => [...roll, face])) : [[]]);

function chances(position, index) {
  const [needed, grouped] = [position.diceNeeded(index), new Map()];
  const rolls = needed ? allRolls(needed) : [];
  for (const roll of rolls) {
    const text = String(position.play(index, roll));
    grouped.set(text, [...(grouped.get(text) ?? []), roll]);
  }
  return [...grouped].map(([text, some]) => ({ probability: some.length / rolls.length, position: text, rolls: some }));
}
