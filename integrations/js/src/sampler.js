// One sequence's parameters and history. tokpick.d.ts says what each method does.
import { arrayAt, c, check, Scratch } from "./native.js";
import { writeParams } from "./params.js";
import { readFilter, readLogprobs, readShortlist, readStep, writeRow } from "./rows.js";
import * as values from "./values.js";

/** @typedef {import("../tokpick.js").Sampler} Declared */
/** @typedef {import("../tokpick.js").Logits} Logits */
/** @typedef {import("./rows.js").Step} Step */

const DEFAULT_HISTORY = 32768;
const FOLLOW_TEXT = 0xffffffffffffffffn;

/** @type {FinalizationRegistry<number>} */
const unfreed = new FinalizationRegistry((address) => c.tokpick_sampler_destroy(address));

/** In place of `vocab`, this makes the constructor take a tokpick_sampler that exists. */
class Existing {
  /** @param {(scratch: Scratch, out: number) => number} make */
  constructor(make) {
    this.address = Scratch.during((scratch) => scratch.result((out) => make(scratch, out)));
  }
}

/** @param {unknown} vocab @param {unknown} options */
function create(vocab, options) {
  const { max_history, ...given } = values.record(options, "options");
  const history = values.size(max_history ?? DEFAULT_HISTORY, "max_history");
  const length = values.size(vocab, "vocab");
  return new Existing((scratch, out) =>
    c.tokpick_sampler_create(writeParams(scratch, given), length, history, out),
  );
}

/** @implements {Declared} */
export class Sampler {
  #address;
  // Whether the user gave these. Saved bytes hold both either way.
  #isSeeded = true;
  #hasTemperature = true;

  /** @param {number | Existing} vocab @param {import("../tokpick.js").Params} options */
  constructor(vocab, options = {}) {
    this.#address = (vocab instanceof Existing ? vocab : create(vocab, options)).address;
    unfreed.register(this, this.#address, this);
    if (vocab instanceof Existing) return;
    this.#isSeeded = values.isSeed(options.seed);
    this.#hasTemperature = options.temperature != null;
  }

  get #self() {
    if (!this.#address) throw new Error("this sampler has been freed");
    return this.#address;
  }

  /** @template T @param {Logits} logits @param {unknown} options @param {(s: Step) => T} read */
  #withStep(logits, options, read) {
    const { dtype, mask, ...others } = values.record(options, "options");
    const [stray] = Object.keys(others);
    if (stray) throw new TypeError(`${stray} is not an option of a row; update() sets parameters`);
    return Scratch.during((scratch) => {
      const { ws, row, length } = writeRow(scratch, logits, dtype, mask);
      return read({ scratch, length, inputs: [this.#self, ws, row] });
    });
  }

  get position() {
    return Number(c.tokpick_sampler_position(this.#self));
  }

  /** @param {unknown} ids @param {(...args: number[]) => number} append */
  #append(ids, append) {
    const tokens = values.ids(ids, "the prompt");
    Scratch.during((scratch) => check(append(this.#self, scratch.copy(tokens), tokens.length)));
  }

  /** @type {Declared["prompt"]} */
  prompt(ids) {
    this.#append(ids, c.tokpick_sampler_prompt);
  }

  /** @type {Declared["context"]} */
  context(ids) {
    this.#append(ids, c.tokpick_sampler_context);
  }

  /** @type {Declared["sample"]} */
  sample(logits, options = {}) {
    return this.#withStep(logits, options, ({ scratch, inputs }) =>
      scratch.result((token) => c.tokpick_sampler_sample(...inputs, token)),
    );
  }

  /** @type {Declared["step"]} */
  step(logits, topN = 0, options = {}) {
    const { scores, ...others } = values.record(options, "options");
    return this.#withStep(logits, others, (draw) =>
      readStep(draw, c.tokpick_sampler_step, topN, scores),
    );
  }

  /** @type {Declared["accept"]} */
  accept(token) {
    check(c.tokpick_sampler_accept(this.#self, values.int32(token, "token")));
  }

  /** @type {Declared["filter"]} */
  filter(logits, options = {}) {
    return this.#withStep(logits, options, (step) => readFilter(step, c.tokpick_sampler_filter));
  }

  /** @type {Declared["shortlist"]} */
  shortlist(logits, n, options = {}) {
    return this.#withStep(logits, options, (step) =>
      readShortlist(step, c.tokpick_sampler_shortlist, n),
    );
  }

  /** @type {Declared["logprobs"]} */
  logprobs(logits, token, topN = 0, options = {}) {
    return this.#withStep(logits, options, (step) =>
      readLogprobs(step, c.tokpick_sampler_logprobs, token, topN),
    );
  }

  /** @type {Declared["update"]} */
  update(params) {
    const given = values.record(params, "params");
    Scratch.during((scratch) => {
      const present = c.tokpick_sampler_params(this.#self);
      const merged = writeParams(scratch, given, true, present, this.#hasTemperature);
      check(c.tokpick_sampler_set_params(this.#self, merged));
    });
    if (given.seed != null) this.#isSeeded = values.isSeed(given.seed);
    this.#hasTemperature ||= given.temperature != null;
  }

  /** @type {Declared["rewind"]} */
  rewind(count) {
    check(c.tokpick_sampler_rewind(this.#self, values.size(count, "count")));
  }

  newTurn() {
    c.tokpick_sampler_new_turn(this.#self);
  }

  reset() {
    c.tokpick_sampler_reset(this.#self);
    if (!this.#isSeeded) this.reseed();
  }

  /** @type {Declared["reseed"]} */
  reseed(seed, position) {
    const at = values.uint64(position ?? FOLLOW_TEXT, "position");
    c.tokpick_sampler_reseed(this.#self, values.seed(seed, "seed"), at);
    this.#isSeeded = values.isSeed(seed);
  }

  /** @returns {Sampler} */
  clone() {
    const twin = new Sampler(new Existing((_, out) => c.tokpick_sampler_clone(this.#self, out)));
    twin.#isSeeded = this.#isSeeded;
    twin.#hasTemperature = this.#hasTemperature;
    return twin;
  }

  save() {
    return Scratch.during((scratch) => {
      const length = scratch.result((out) => c.tokpick_sampler_save(this.#self, 0, 0, out));
      const bytes = scratch.allocate(length);
      scratch.result((out) => c.tokpick_sampler_save(this.#self, bytes, length, out));
      return arrayAt(Uint8Array, bytes, length);
    });
  }

  /** @param {Uint8Array} bytes */
  static restore(bytes) {
    if (values.kindOf(bytes) !== "Uint8Array") throw new TypeError("bytes must be a Uint8Array");
    const saved = new Existing((scratch, out) =>
      c.tokpick_sampler_restore(scratch.copy(bytes), bytes.length, out),
    );
    return new Sampler(saved);
  }

  free() {
    unfreed.unregister(this);
    c.tokpick_sampler_destroy(this.#address);
    this.#address = 0;
  }
}
