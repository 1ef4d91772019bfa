import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import * as tokpick from "tokpick";

import { assertGolden, readLines, runGolden } from "./golden.js";

const { filter, logprobs, maskAllow, parameters, sample, shortlist, step, useIsa } = tokpick;
await tokpick.init();

const LOGITS = Float32Array.from([0.1, 0.4, 0.2, 0.3], Math.log);
const FLAT = new Float32Array(100000);

function assertNear(actual, expected) {
  assert.equal(actual.length, expected.length);
  expected.forEach((value, i) => assert.ok(Math.abs(actual[i] - value) < 1e-4, `${actual}`));
}

const keptIds = (options) => [...shortlist(LOGITS, 9, { temperature: 1, ...options }).ids];

for (const isa of ["scalar", "simd128"]) {
  test(`the golden tokens, on ${isa}`, () => {
    useIsa(isa);
    const vectors = readFileSync(new URL("../../golden/vectors.txt", import.meta.url), "utf8");
    assertGolden(assert, runGolden(tokpick, vectors));
  });
}

test("settings mean what they do everywhere", () => {
  const cases = readFileSync(new URL("../../golden/settings.txt", import.meta.url), "utf8");
  const row = Float32Array.of(2, 1, 0);
  for (const { line, params, probs, needs, refused } of readLines(parameters, cases)) {
    const expect = (words, call) => (words ? assert.throws(call, RegExp(words), line) : call());
    const [expected, updated] = [probs?.split(",").map(Number), new tokpick.Sampler(3)];
    expect(refused, () => assertNear(new tokpick.Sampler(3, params).filter(row), expected));
    expect(refused, () => {
      updated.update(params);
      assertNear(updated.filter(row), expected);
    });
    for (const position of [undefined, 0]) {
      const words = refused ?? (needs === "position" && position === 0 ? undefined : needs);
      expect(words, () => sample(row, { ...params, position }));
      expect(words, () => {
        const { token, logprob } = step(row, 0, { ...params, position, scores: "processed" });
        assertNear([Math.exp(logprob)], [expected[token]]);
      });
    }
  }
});

test("filter and shortlist give the kept distribution", () => {
  const params = { temperature: 1, top_k: 2 };
  assertNear(filter(LOGITS, params), [0, 4 / 7, 0, 3 / 7]);
  const { ids, logits, probs } = shortlist(LOGITS, 2 ** 31 - 1, params);
  assert.deepEqual([ids, logits], [Int32Array.of(1, 3), Float32Array.of(LOGITS[1], LOGITS[3])]);
  assertNear(probs, [4 / 7, 3 / 7]);
});

test("logprobs are raw behind the mask, unless a parameter shapes them", () => {
  const raw = logprobs(LOGITS, 0, 2, { mask: maskAllow([0, 2, 3], 4), top_k: undefined, seed: 1 });
  assertNear([raw.logprob, ...raw.topLogprobs], [1 / 6, 3 / 6, 2 / 6].map(Math.log));
  assert.deepEqual(raw.topIds, Int32Array.of(3, 2));
  assert.equal(logprobs(LOGITS, 0n, 0, { temperature: 1, top_k: 2 }).logprob, -Infinity);
  for (const options of [{ top_p: 1 }, { bias: {} }])
    assertNear([logprobs(LOGITS, 0, 0, options).logprob], [Math.log(0.1)]);
});

test("a step gives the token with each kind of logprobs, and the entropy", () => {
  const [logits, params] = [Float32Array.of(2, 1, 0), { temperature: 0.5, top_p: 0.9, seed: 3 }];
  const [sampler, placed] = [new tokpick.Sampler(3, params), { ...params, position: 4 }];
  const kinds = { raw: [1, 3], processed: [0.5, 2], unfiltered: [0.5, 3] };
  for (const [scores, [temperature, kept]] of Object.entries(kinds)) {
    const weights = [...logits.subarray(0, kept)].map((logit) => Math.exp(logit / temperature));
    const logs = weights.map((weight) => Math.log(weight / weights.reduce((a, b) => a + b)));
    const entropy = logs.reduce((sum, log) => sum - Math.exp(log) * log, 0);
    for (const [got, token] of [
      [step(logits, 9, { ...placed, scores }), sample(logits, placed)],
      [sampler.step(logits, 9, { scores }), sampler.sample(logits)],
    ]) {
      assertNear([got.token, got.logprob, got.entropy], [token, logs[token], entropy]);
      assertNear(got.topLogprobs, logs);
    }
  }
  assert.throws(() => step(logits, 0, { scores: "cooked" }), /scores must be one of/);
  assert.throws(() => step(logits, 0, params), /give a position/);
});

test("a seed and a position fix the token; without a seed each call is fresh", () => {
  const distinct = (options) =>
    new Set([0, 1, 2, 3, 4, 5].map((n) => sample(FLAT, { temperature: 1, ...options(n) }))).size;
  assert.equal(distinct((n) => ({ seed: n % 2 ? 7 : 7n, position: 0 })), 1);
  assert.equal(distinct((n) => ({ seed: n % 2 ? -2 : 2n ** 64n - 2n, position: 0 })), 1);
  assert.equal(distinct((n) => ({ seed: 7, position: BigInt(n) << 32n })), 6);
  assert.equal(distinct((n) => ({ seed: 2n ** 64n - 1n - BigInt(n), position: 0 })), 6);
  assert.ok(distinct(() => ({})) > 2 && distinct(() => ({ seed: -1 })) > 2);
});

test("lists, biases and masks take their usual forms", () => {
  assert.deepEqual(keptIds({ bias: { 1: -Infinity, 0: 9 } }), [0, 3, 2]);
  assert.deepEqual(keptIds({ bias: new Map([[2, Infinity]]) }), [2]);
  assert.deepEqual(keptIds({ allowed_ids: BigInt64Array.of(0n, 2n) }), [2, 0]);
  assert.deepEqual(keptIds({ bad_words: [[1], Uint32Array.of(2)], end_tokens: [] }), [3, 0]);
  assert.deepEqual(keptIds({ stages: ["top_k"], top_k: 3, temperature: null }), [1, 3, 2]);
  assert.deepEqual(keptIds({ mask: Int32Array.of(0, -3).subarray(1) }), [3, 2, 0]);
  assert.deepEqual(maskAllow([0, 31, 32], 33), Uint32Array.of(0x80000001, 1));
});

test("a row may be part of a larger or a shared buffer", () => {
  const matrix = new Float32Array(new SharedArrayBuffer(32));
  matrix.set([9, 0, 0, 0, 1, 2, 3, 0]);
  assert.equal(sample(matrix.subarray(4)), 2);
});

test("every f16 that is a number is widened exactly", () => {
  const halves = Uint16Array.from({ length: 2 * 0x7c00 }, (_, i) => (i >> 1) | ((i & 1) << 15));
  const { ids, logits } = shortlist(halves, halves.length, { dtype: "f16", temperature: 1e9 });
  assert.equal(ids.length, halves.length);
  ids.forEach((id, rank) => {
    const [exponent, fraction] = [id >> 11, (id >> 1) & 1023];
    const size = exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24;
    assert.ok(logits[rank] === (id & 1 ? -size : size));
  });
});

test("results stay whole when the memory grows", () => {
  const earlier = filter(LOGITS, { temperature: 1 });
  const long = new Float32Array(1 << 22).fill(1, 4000000, 4000001);
  assert.equal(sample(long, { bias: { 5: 0.5 } }), 4000000);
  assertNear(earlier, [0.1, 0.4, 0.2, 0.3]);
});

test("a LogitsBuffer is read in place, and outlasts a growth of the memory", () => {
  const buffer = new tokpick.LogitsBuffer(4);
  const view = buffer.values;
  view.set(LOGITS);
  new tokpick.LogitsBuffer(view.buffer.byteLength / 4).free();
  assert.equal(view.length, 0);
  assertNear(filter(buffer, { temperature: 1 }), [0.1, 0.4, 0.2, 0.3]);
  assert.deepEqual(buffer.values, LOGITS);
  assert.throws(() => sample(buffer.values), /LogitsBuffer itself/);
  buffer.free();
  assert.throws(() => sample(buffer), /freed/);
  assert.throws(() => new tokpick.LogitsBuffer(2 ** 30), { status: 6 });
});

test("every parameter of the table reaches its own field", () => {
  const numbers = parameters().filter(({ type }) => type === "number");
  assert.ok(numbers.length >= 20);
  for (const { name, range } of numbers)
    assert.throws(() => sample(LOGITS, { [name]: NaN }), { message: `${name} must be ${range}` });
});

test("the library's refusals have their status and cause", () => {
  const refusals = [
    [1, /top_p must be from 0 to 1/, () => sample(LOGITS, { top_p: 2 })],
    [1, /bad_words/, () => sample(LOGITS, { bad_words: [[]] })],
    [1, /allowed_ids/, () => sample(LOGITS.subarray(1), { mask: Int32Array.of(1, 1, 1) })],
    [3, /masked/, () => sample(LOGITS, { allowed_ids: [] })],
    [1, /empty|length/, () => sample(new Float32Array(0))],
    [2, /NaN/, () => sample(Float32Array.of(1, NaN))],
    [3, /masked/, () => sample(LOGITS, { mask: maskAllow([], 4) })],
    [4, /TOKPICK_MAX_VOCAB/, () => sample(new Float32Array(2 ** 24 + 1))],
    [5, /instruction set/, () => useIsa("avx2")],
  ];
  for (const [status, message, call] of refusals) {
    assert.throws(call, tokpick.TokpickError);
    assert.throws(call, { status, message });
    assert.equal(sample(LOGITS), 1);
  }
});

test("a value that WebAssembly would change is refused by name", () => {
  const refused = {
    TypeError: [
      { topP: 0.9 },
      { temperature: "1" },
      { dtype: "f16" },
      { mask: [1] },
      { mask: Uint8Array.of(1) },
      { end_tokens: "12" },
      { end_tokens: 5 },
      { bad_words: [1, 2] },
      { bias: [1, 2] },
      { bias: { "": 1 } },
      { bias: { 1: "2" } },
    ],
    RangeError: [
      { top_k: 1.5 },
      { top_k: 2 ** 63 },
      { seed: -(2n ** 63n) - 1n },
      { seed: 2n ** 64n },
      { position: NaN },
      { order: "hf" },
      { stages: ["top-q"] },
      { endless: 2 },
      { allowed_ids: [2 ** 32 + 1] },
      { bad_words: [[1, -1, 2]] },
    ],
  };
  for (const [name, cases] of Object.entries(refused)) {
    for (const options of cases)
      assert.throws(() => sample(LOGITS, options), { name, message: RegExp(Object.keys(options)) });
  }
  assert.throws(() => sample([1, 2]), /must be a Float32Array/);
  assert.throws(() => sample(Uint16Array.of(1)), /dtype .* f16 or bf16/);
  assert.throws(() => sample(LOGITS, 0.8), /options must be an object/);
  assert.throws(() => shortlist(LOGITS, -1), /n must be an integer/);
  assert.throws(() => logprobs(LOGITS), /token must be a number/);
});
