import type { Game, Position as GamePosition } from "./game.mjs";

/** What this module needs of `onnxruntime-web` or `onnxruntime-node`. */
export interface Runtime {
  InferenceSession: { create(model: Uint8Array): Promise<unknown> };
  Tensor: unknown;
}

export type Rules = Record<string, string | number | boolean>;

export interface Port {
  type: string;
  shape: (number | string)[];
  meaning: string;
}

export interface Manifest {
  kind: "bundle";
  format: number;
  game: string;
  rules: Rules;
  env_version: number;
  protocol: string;
  source: {
    agent: string;
    fingerprint: string;
    network: string;
    step: number | null;
    versions: Record<string, string>;
  };
  model: { file: string; sha256: string; ir_version: number; opset: number };
  inputs: Record<"board" | "counters" | "mask", Port>;
  outputs: Record<"probabilities" | "value", Port>;
  sampling: string;
  /** Its ranks and files. */
  board: [number, number];
  piece_letters: string;
  counters: { name: string; meaning: string; default: number | null; column: number }[];
  num_actions: number;
  actions: Record<"white" | "black", Record<string, number>>;
  /** Null in a bundle that holds no rules. */
  search: "tree" | "alphabeta" | null;
  wasm: { file: string; width: number; max_legal: number; max_dice: number; flags: number[]; start: number[]; endings: string[] } | null;
  files: string[];
}

/** A position of `game.mjs`, its text, or its piece codes as `board` has them there, and its counters by name. */
export type Position = GamePosition | string | { board: number[]; counters: Record<string, number> };

export interface Context {
  /** The names of the position's legal actions, for a caller with rules of its own. The answer is one of them. */
  legal?: string[];
  /** The rules that differ from the manifest's, such as `{ max_turns: 60 }`. */
  rules?: Rules;
  /** What a position's text leaves out, such as `{ repetitions: 1 }`. */
  optional?: Record<string, number>;
}

export interface Sampling {
  /** 1, the default, samples the policy as it is. 0 always takes the likeliest action. */
  temperature?: number;
  /** Gives numbers from 0 up to 1. The default is `Math.random`. */
  random?: () => number;
  /** Whether to take a win that is certain within the turn, where no list of legal actions is given. By default it does not, like the player that Trono rates. */
  certainWins?: boolean;
}

/** A search ends at whichever limit comes first. Any limit makes a bot search, and one with alpha-beta always does. */
export interface Searching {
  nodes?: number;
  /** May be `Infinity`, for a search that `signal` ends. */
  seconds?: number;
  /** Ends the search early, with the best that it has found. */
  signal?: AbortSignal;
  /** In plies. This and the next two are for alpha-beta. */
  depth?: number;
  /** The most by which the network's scores are put off, on Elo's scale. The default of 4 only makes games differ. */
  noise?: number;
  /** Gets the line so far after each depth. */
  report?: (line: Line) => void;
}

/** What a search found. Its figures are for the side that decides. */
export interface Line {
  /** The action to play, and from alpha-beta the replies that it expects. */
  actions: string[];
  /** From -1 to 1. */
  value: number;
  nodes: number;
  /** On Elo's scale. This and the next two are from alpha-beta. */
  score?: number;
  /** Plies to the end of a won game, or minus those of a lost one. */
  mate?: number | null;
  depth?: number;
}

export interface Evaluation {
  /** In the order of the legal actions. */
  probabilities: number[];
  /** From -1 to 1, for the side that decides. */
  value: number;
}

export interface Bot {
  readonly manifest: Manifest;
  /** The rules, or null if the bundle holds none. Then each method needs `legal`. */
  readonly game: Game | null;
  choose(position: Position, options?: Context & Sampling & Searching): Promise<string>;
  analyse(position: Position, options?: Context & Sampling & Searching): Promise<Line>;
  /** The network's own outputs, without search. */
  evaluate(position: Position, options?: Context): Promise<Evaluation>;
  /** Many positions in one run of the model. */
  evaluateBatch(queries: ({ position: Position } & Context)[]): Promise<Evaluation[]>;
  /** The model's inputs. `indices` are the places where the mask is 1. */
  encode(position: Position, options?: Context): { board: number[]; counters: number[]; indices: number[] };
  /** Frees the model's memory, and ends the search's thread. */
  release(): Promise<void>;
}

/** Reads the files beside this module, unless `files` supplies them. A bot with alpha-beta plays without `ort`. */
export function loadBot(
  ort?: Runtime | null,
  files?: { manifest?: Manifest; model?: Uint8Array; rules?: Uint8Array; search?: Uint8Array },
): Promise<Bot>;
