export type Side = "white" | "black";
export type Rules = Record<string, string | number | boolean>;

/** An action's name, as in Python, or its index. Whatever takes one throws if it is not legal. */
export type Action = string | number;

export interface Outcome {
  /** Null for a draw. */
  winner: Side | null;
  reason: string;
}

/** It never changes. `String(position)` is its text. */
export interface Position {
  readonly game: Game;
  /** Who decides now, which is not always whose turn it is. */
  readonly player: Side;
  /** Null while the game goes on. */
  readonly outcome: Outcome | null;
  /** The piece codes, rank by rank from a1: 64 of them, or on a board beyond 8 by 8, one for each square. */
  readonly board: number[];
  /** The rest of the position, by the manifest's names. */
  readonly counters: Record<string, number>;
  /** A copy of all that it holds. Unlike the text, that includes chess's repetitions. */
  readonly state: Int16Array;
  /** What the board does not show, as labelled lines for people. */
  readonly details: Record<string, string>;
  readonly inCheck: boolean;
  /** The letter of the piece on a square such as "e1", in capitals for White. */
  pieceAt(square: string): string | null;
  /** In the order of their indices. A finished game has none. */
  legalActions(): string[];
  legalIndices(): number[];
  actionName(index: number): string;
  actionIndex(action: Action): number;
  diceNeeded(action: Action): number;
  /** The dice for an action. `random` gives numbers from 0 up to 1. */
  roll(action: Action, random?: () => number): number[];
  /** Takes exactly the dice that the action needs, the attacker's first. Without them, it rolls. */
  play(action: Action, dice?: number[]): Position;
  /** Each distinct position that the action can lead to. */
  transitions(action: Action): { probability: number; position: Position }[];
  /** The strengths to which the dice are added, or null for an action that is no fight. */
  fight(action: Action): { attack: number; defence: number } | null;
  /** An action that wins within the turn, whatever the dice show and the opponent chooses. */
  winningAction(): string | null;
  /** An action as players write it: SAN in chess. */
  spell(action: Action): string;
  /** The same position, less any automatic draw that other chess programs let players go on through. */
  reopen(): Position;
}

export interface Game {
  readonly name: string;
  readonly rules: Readonly<Rules>;
  start(): Position;
  /** Throws an error that names the fault in a bad text. */
  parse(text: string): Position;
  /** From another position's `state`, or its `board` and `counters`. Unlike `parse`, it trusts them. */
  position(given: ArrayLike<number> | { board: number[]; counters: Record<string, number> }): Position;
  /** The same game, with `rules` on top of these. */
  withRules(rules: Rules): Game;
}

/** `rules` is the bytes of rules.wasm, which are read from beside this module if left out. */
export function loadGame(rules?: ArrayBuffer | ArrayBufferView, options?: { rules?: Rules }): Promise<Game>;
