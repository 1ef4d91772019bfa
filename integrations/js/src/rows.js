// A row, the workspace that reads it, and the outputs that a step and a sampler have in common.
import { LogitsBuffer } from "./buffer.js";
import { arrayAt, c, check, heap, memory, Scratch, wordAt } from "./native.js";
import * as values from "./values.js";

/** @typedef {import("../tokpick.js").Logits} Logits */
/** @typedef {number | bigint} Input */
/** @typedef {(...args: Input[]) => number} Call A C function, for parameters or for a sampler. */
/** @typedef {{ scratch: Scratch, length: number, inputs: Input[] }} Step Inputs go first. */

/** By tokpick_dtype. */
const DTYPES = ["f32", "f16", "bf16"];

/** @type {Record<string, string[] | undefined>} The types that each kind of array can hold. */
const HELD = { Float32Array: ["f32"], Float16Array: ["f16"], Uint16Array: ["f16", "bf16"] };

/** One workspace serves every call, and is as long as the longest row so far. */
const workspace = { address: 0, vocab: 1, isa: 0 };

/** @param {Scratch} scratch @param {number} vocab @param {number} isa */
function replaceWorkspace(scratch, vocab, isa) {
  const address = scratch.result((out) => c.tokpick_workspace_create(vocab, isa, out));
  c.tokpick_workspace_destroy(workspace.address);
  Object.assign(workspace, { address, vocab, isa });
}

/** @type {typeof import("../tokpick.js").useIsa} */
export function useIsa(name) {
  Scratch.during((scratch) => {
    const text = scratch.copy(new TextEncoder().encode(`${name}\0`));
    const isa = scratch.result((out) => c.tokpick_isa_from_name(text, out));
    replaceWorkspace(scratch, workspace.vocab, isa);
  });
}

/** @param {unknown} logits @param {unknown} dtype */
function dtypeOf(logits, dtype) {
  const kind = values.kindOf(logits);
  const held = HELD[kind];
  if (!held)
    throw new TypeError(`logits must be a Float32Array, Float16Array or Uint16Array, not ${kind}`);
  const name = held.find((each) => each === dtype || (dtype == null && held.length === 1));
  if (!name) throw new TypeError(`the dtype of a ${kind} must be ${held.join(" or ")}`);
  return DTYPES.indexOf(name);
}

/**
 * Copies the row in unless it is a LogitsBuffer, since WebAssembly can read only its own memory.
 * @param {Scratch} scratch @param {Logits} logits @param {unknown} dtype @param {unknown} mask
 */
export function writeRow(scratch, logits, dtype, mask) {
  const inPlace = logits instanceof LogitsBuffer;
  const array = inPlace ? logits.values : /** @type {Float32Array} */ (logits);
  const type = dtypeOf(array, dtype);
  const { length, byteOffset, buffer } = array;
  if (!inPlace && buffer === memory.buffer)
    throw new TypeError("pass a LogitsBuffer itself, not its values");
  if (mask != null && !["Uint32Array", "Int32Array"].includes(values.kindOf(mask)))
    throw new TypeError("mask must be a Uint32Array or an Int32Array of bits; see maskAllow");
  if (!workspace.address || length > workspace.vocab)
    replaceWorkspace(scratch, Math.max(values.size(length, "a row's length"), 1), workspace.isa);
  const words = /** @type {Uint32Array | undefined} */ (mask);
  const bits = words ? scratch.copy(words) : 0;
  if (words) check(c.tokpick_mask_check(bits, words.length, length));
  const address = inPlace ? byteOffset : scratch.copy(array);
  const row = scratch.own(c.new_row(type, address, length, bits, words?.length ?? 0));
  return { ws: workspace.address, row, length };
}

/** @param {Step} step @param {Call} call */
export function readFilter({ scratch, length, inputs }, call) {
  const probs = scratch.allocate(4 * length);
  check(call(...inputs, probs));
  return arrayAt(Float32Array, probs, length);
}

/** @param {Step} step @param {Call} call @param {unknown} n */
export function readShortlist({ scratch, length, inputs }, call, n) {
  const capacity = Math.min(values.size(n, "n"), length);
  const [ids, logits, probs] = [0, 1, 2].map(() => scratch.allocate(4 * capacity));
  const count = scratch.result((out) => call(...inputs, capacity, ids, logits, probs, out));
  return {
    ids: arrayAt(Int32Array, ids, count),
    logits: arrayAt(Float32Array, logits, count),
    probs: arrayAt(Float32Array, probs, count),
  };
}

/** @param {Step} step @param {Call} call @param {unknown} token @param {unknown} topN */
export function readLogprobs({ scratch, length, inputs }, call, token, topN) {
  const capacity = Math.min(values.size(topN, "topN"), length);
  const [own, count, ids, tops] = [1, 1, capacity, capacity].map((n) => scratch.allocate(4 * n));
  check(call(...inputs, values.int32(token, "token"), own, capacity, ids, tops, count));
  return {
    logprob: heap().getFloat32(own, true),
    topIds: arrayAt(Int32Array, ids, wordAt(count)),
    topLogprobs: arrayAt(Float32Array, tops, wordAt(count)),
  };
}

/** By name, each tokpick_scores that is of logprobs. */
const SCORES = { raw: 0, processed: 1, unfiltered: 4 };

/** @param {Step} step @param {Call} call @param {unknown} topN @param {unknown} scores */
export function readStep({ scratch, length, inputs }, call, topN, scores) {
  const kind = Object.values(SCORES)[values.choice(scores ?? "raw", "scores", Object.keys(SCORES))];
  const capacity = Math.min(values.size(topN, "topN"), length);
  const arrays = [1, 1, 1, capacity, capacity].map((n) => scratch.allocate(4 * n));
  check(call(...inputs, scratch.own(c.new_outputs(kind, capacity, ...arrays))));
  const [token, logprob, entropy, ids, tops] = arrays;
  const topIds = arrayAt(Int32Array, ids, capacity).filter((id) => id >= 0);
  return {
    token: wordAt(token),
    logprob: heap().getFloat32(logprob, true),
    entropy: heap().getFloat32(entropy, true),
    topIds,
    topLogprobs: arrayAt(Float32Array, tops, topIds.length),
  };
}
