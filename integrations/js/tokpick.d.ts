// The whole API. Each call is the C function of the same name, which tokpick.h defines.
import type { Ids, Params } from "./dist/params.js";

export type { Ids, Params };

/** Loads the library: by default the tokpick.wasm of this package. Await it before any other call.
 * Once it has succeeded, later calls do nothing. */
export function init(source?: string | URL | BufferSource | WebAssembly.Module): Promise<void>;

/** The library refused a call, which then changed nothing. A value of the wrong type is a TypeError
 * instead, and a number that C's type cannot hold is a RangeError. */
export class TokpickError extends Error {
  /** A tokpick_status: 1 bad argument, 2 NaN logit, 3 no candidate, 4 too large, 5 unsupported
   * instruction set, 6 out of memory. */
  readonly status: number;
}

/** A row of float32 that calls read where it lies. Any other is first copied into WebAssembly. */
export class LogitsBuffer {
  constructor(length: number);
  /** Where to write the logits. Do not keep this view: the next call of tokpick may detach it. */
  readonly values: Float32Array;
  /** Releases its memory now, rather than some time after it is collected. */
  free(): void;
}

/** One row. A Uint16Array holds the bits of 16-bit floats, and needs `dtype`. */
export type Logits =
  | LogitsBuffer
  | Float32Array
  | Uint16Array
  | (ArrayBufferView & ArrayLike<number> & { readonly [Symbol.toStringTag]: "Float16Array" });

export interface RowOptions {
  dtype?: "f32" | "f16" | "bf16" | undefined;
  /** Token t is allowed if bit t % 32 of word t / 32 is 1, as xgrammar and llguidance write it. */
  mask?: Uint32Array | Int32Array | null | undefined;
}

/** The best tokens that are kept, ranked, with their processed logits and their probabilities. */
export interface Shortlist {
  ids: Int32Array;
  logits: Float32Array;
  probs: Float32Array;
}

export interface Logprobs {
  /** Of the given token; -Infinity if it is dropped. */
  logprob: number;
  topIds: Int32Array;
  topLogprobs: Float32Array;
}

/** A drawn token, with logprobs and the entropy in nats. */
export interface Step extends Logprobs {
  token: number;
  entropy: number;
}

export interface StepOptions extends RowOptions {
  /** What they are of: the row behind its mask [raw]; the distribution that is drawn from; or that
   * with no filter, at the temperature (1 if it is 0), as an RL trainer computes it. */
  scores?: "raw" | "processed" | "unfiltered" | undefined;
}

/** Draws a token, with no history. Without a `seed`, every call has fresh noise. A seed needs
 * `position`, the number of tokens so far. */
export function sample(
  logits: Logits,
  options?: Params & RowOptions & { position?: number | bigint | undefined },
): number;

/** The same token, with its logprob, the best `topN` and the entropy, from one scan of the row. */
export function step(
  logits: Logits,
  topN?: number,
  options?: Params & StepOptions & { position?: number | bigint | undefined },
): Step;

/** The distribution that `sample` draws from: 0 for dropped tokens. */
export function filter(logits: Logits, options?: Params & RowOptions): Float32Array;

export function shortlist(logits: Logits, n: number, options?: Params & RowOptions): Shortlist;

/** Natural log-probabilities of `token` and of the best `topN`, after the mask, logits processors
 * and filters. The temperature is 1 unless it is given, so with none of those they are raw. */
export function logprobs(
  logits: Logits,
  token: number | bigint,
  topN?: number,
  options?: Params & RowOptions,
): Logprobs;

/** The mask that allows exactly `ids`, for rows of `vocab` tokens. */
export function maskAllow(ids: Ids, vocab: number): Uint32Array;

/** One sequence's parameters and history. */
export class Sampler {
  /** Takes rows of up to `vocab` tokens, and `max_history` tokens of prompt and output [32,768].
   * Without a `seed`, it gets a fresh one. Its noise follows its text. */
  constructor(vocab: number, options?: Params & { max_history?: number | undefined });

  /** The number of generated tokens. */
  readonly position: number;

  /** Appends to the prompt, which comes before the first accepted token of a turn. */
  prompt(ids: Ids): void;
  /** The same for tokens that only the noise follows, such as an encoder's input. */
  context(ids: Ids): void;
  /** Draws a token, and does not accept it. */
  sample(logits: Logits, options?: RowOptions): number;
  step(logits: Logits, topN?: number, options?: StepOptions): Step;
  /** Appends to the output. */
  accept(token: number | bigint): void;

  filter(logits: Logits, options?: RowOptions): Float32Array;
  shortlist(logits: Logits, n: number, options?: RowOptions): Shortlist;
  /** In the distribution that the token is drawn from. The function `logprobs` gives raw ones. */
  logprobs(logits: Logits, token: number | bigint, topN?: number, options?: RowOptions): Logprobs;

  /** Changes the given parameters, and keeps the others and the history. */
  update(params: Params): void;
  /** Takes back the latest `count` accepted tokens. */
  rewind(count: number): void;
  /** Starts a chat's next turn: the output joins the prompt, and the noise goes on. */
  newTurn(): void;
  /** Forgets prompt and output. A sampler that was given no seed takes a fresh one. */
  reset(): void;
  /** Changes the seed [to a fresh one]. A `position` stands in for the text so far. */
  reseed(seed?: number | bigint, position?: number | bigint): void;

  clone(): Sampler;
  /** Bytes that `restore` opens, in every language and every later release. */
  save(): Uint8Array;
  static restore(bytes: Uint8Array): Sampler;

  /** Releases its memory now, rather than some time after it is collected. */
  free(): void;
}

export interface Parameter {
  readonly name: keyof Params;
  readonly type: "number" | "integer" | "boolean" | "name" | "names" | "ids" | "sequences" | "bias";
  /** The default and the limits of a number. */
  readonly initial: number;
  readonly lowest: number;
  readonly highest: number;
  /** The limits in words, such as "from 0 to 1". */
  readonly range: string;
  readonly help: string;
  /** The choices of a "name" or of "names". */
  readonly names: readonly string[];
}

/** The library's table of parameters, from which an application can make its settings. */
export function parameters(): Parameter[];

/** Chooses the kernels, to compare their speed. All give the same tokens. */
export function useIsa(name: "auto" | "simd128" | "scalar"): void;
