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
  piece_letters: string;
  counters: { name: string; meaning: string; default: number | null }[];
  num_actions: number;
  actions: Record<"white" | "black", Record<string, number>>;
}

/** A position's text, or its 64 piece codes from a1 to h8 and its counters by name. */
export type Position = string | { board: number[]; counters: Record<string, number> };

export interface Context {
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
}

export interface Evaluation {
  /** In the order of the legal actions. */
  probabilities: number[];
  /** From -1 to 1, for the side that decides. */
  value: number;
}

export interface Bot {
  readonly manifest: Manifest;
  /** One of `legal`, which lists the names of the position's legal actions. */
  choose(position: Position, legal: string[], options?: Context & Sampling): Promise<string>;
  evaluate(position: Position, legal: string[], options?: Context): Promise<Evaluation>;
  /** Many positions in one run of the model. */
  evaluateBatch(queries: ({ position: Position; legal: string[] } & Context)[]): Promise<Evaluation[]>;
  /** The model's inputs. `indices` are the places where the mask is 1. */
  encode(
    position: Position,
    legal: string[],
    options?: Context,
  ): { board: number[]; counters: number[]; indices: number[] };
  /** Frees the model's memory. */
  release(): Promise<void>;
}

/** Reads the manifest and the model beside this module, unless `files` supplies them. */
export function loadBot(ort: Runtime, files?: { manifest?: Manifest; model?: Uint8Array }): Promise<Bot>;
