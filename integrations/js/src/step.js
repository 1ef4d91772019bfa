// One step, with no history.
import { arrayAt, c, check, Scratch } from "./native.js";
import { writeParams } from "./params.js";
import { readFilter, readLogprobs, readShortlist, readStep, writeRow } from "./rows.js";
import * as values from "./values.js";

/**
 * @template T @param {import("../tokpick.js").Logits} logits @param {unknown} options
 * @param {(step: import("./rows.js").Step) => T} read
 */
function withStep(logits, options, read, hasPosition = true) {
  const { dtype, mask, ...given } = values.record(options, "options");
  return Scratch.during((scratch) => {
    const params = writeParams(scratch, given, hasPosition);
    const { ws, row, length } = writeRow(scratch, logits, dtype, mask);
    return read({ scratch, length, inputs: [ws, row, params] });
  });
}

/** The same for a call that draws, whose last input is the position. @type {typeof withStep} */
function withDraw(logits, options, read) {
  const { position, ...others } = values.record(options, "options");
  const at = values.uint64(position ?? 0, "position");
  /** @type {typeof read} */
  const draw = (step) => read({ ...step, inputs: [...step.inputs, at] });
  return withStep(logits, others, draw, position != null);
}

/** @type {typeof import("../tokpick.js").sample} */
export function sample(logits, options = {}) {
  return withDraw(logits, options, ({ scratch, inputs }) =>
    scratch.result((token) => c.tokpick_sample(...inputs, token)),
  );
}

/** @type {typeof import("../tokpick.js").step} */
export function step(logits, topN = 0, options = {}) {
  const { scores, ...others } = values.record(options, "options");
  return withDraw(logits, others, (draw) => readStep(draw, c.tokpick_step, topN, scores));
}

/** @type {typeof import("../tokpick.js").filter} */
export function filter(logits, options = {}) {
  return withStep(logits, options, (step) => readFilter(step, c.tokpick_filter));
}

/** @type {typeof import("../tokpick.js").shortlist} */
export function shortlist(logits, n, options = {}) {
  return withStep(logits, options, (step) => readShortlist(step, c.tokpick_shortlist, n));
}

/** @type {typeof import("../tokpick.js").logprobs} */
export function logprobs(logits, token, topN = 0, options = {}) {
  const given = { ...values.record(options, "options"), temperature: options.temperature ?? 1 };
  return withStep(logits, given, (step) => readLogprobs(step, c.tokpick_logprobs, token, topN));
}

/** @type {typeof import("../tokpick.js").maskAllow} */
export function maskAllow(ids, vocab) {
  const allowed = values.ids(ids, "ids");
  const words = Math.ceil(values.size(vocab, "vocab") / 32);
  return Scratch.during((scratch) => {
    const mask = scratch.allocate(4 * words);
    check(c.tokpick_mask_allow(scratch.copy(allowed), allowed.length, mask, words));
    return arrayAt(Uint32Array, mask, words);
  });
}
