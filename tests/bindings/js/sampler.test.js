import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { init, LogitsBuffer, sample, Sampler } from "tokpick";

await init();

const VOCAB = 1000;
const LOGITS = Float32Array.from({ length: VOCAB }, (_, id) => -id / 100);
const PARAMS = { temperature: 1, seed: 5, repetition_penalty: 1.5, bad_words: [[0], [1, 2]] };

const generate = (sampler, length) =>
  Array.from({ length }, () => {
    const token = sampler.sample(LOGITS);
    sampler.accept(token);
    return token;
  });

test("a clone, a restored and a rewound sampler go on as the first does", () => {
  const sampler = new Sampler(VOCAB, PARAMS);
  sampler.prompt(BigInt64Array.of(3n, -1n, 4n));
  generate(sampler, 5);
  const twins = [sampler.clone(), Sampler.restore(sampler.save())];
  const expected = generate(sampler, 20);
  sampler.rewind(20);
  for (const each of [sampler, ...twins]) {
    assert.equal(each.position, 5);
    assert.deepEqual(generate(each, 20), expected);
  }
  assert.throws(() => Sampler.restore(sampler.save().subarray(1)), { status: 1 });
});

test("update keeps the other parameters and the history, and a refusal changes nothing", () => {
  const sampler = new Sampler(VOCAB, { presence_penalty: 9, bad_words: [[0]], bias: { 7: 1 } });
  assert.deepEqual(generate(sampler, 2), [7, 1]);
  sampler.update({ min_tokens: 9, end_tokens: [2] });
  assert.throws(() => sampler.update({ bad_words: [], top_p: 2 }), /top_p/);
  assert.deepEqual(generate(sampler, 1), [3]);
  sampler.update({ bad_words: [] });
  assert.equal(sampler.filter(LOGITS)[0], 1);
});

test("the noise follows the seed and the text", () => {
  const noise = (seed, position) => sample(LOGITS, { temperature: 1, seed, position });
  const [sampler, other] = [0, 1].map(() => new Sampler(VOCAB, { temperature: 1, seed: 5 }));
  const text = generate(sampler, 4);
  other.context(text.slice(0, 1));
  other.prompt(text.slice(1));
  other.reseed(5);
  sampler.newTurn();
  assert.deepEqual(generate(other, 9), generate(sampler, 9));
  sampler.reset();
  assert.deepEqual(generate(sampler, 4), text);
  sampler.reseed(8, 100);
  assert.deepEqual([text[0], ...generate(sampler, 1)], [noise(5, 0), noise(8, 100)]);
});

test("without a seed, each sampler and each reset has fresh noise", () => {
  const samplers = [{}, { seed: -1 }].map((seed) => new Sampler(VOCAB, { top_p: 0.99, ...seed }));
  const texts = [...samplers, ...samplers, samplers[0].clone()].map((sampler) => {
    sampler.reset();
    return generate(sampler, 20).join();
  });
  assert.equal(new Set(texts).size, 5);
});

test("a filter brings a temperature to a sampler that was given none", () => {
  const kept = [{}, { temperature: 0 }].map((params) => {
    const sampler = new Sampler(VOCAB, params);
    sampler.update({ top_k: 3 });
    return sampler.shortlist(LOGITS, 9).ids.length;
  });
  assert.deepEqual(kept, [3, 1]);
});

test("only an endless sampler outlives its history", () => {
  const params = { ...PARAMS, penalty_window: 4, max_history: 16 };
  assert.throws(() => generate(new Sampler(VOCAB, params), 17), { status: 4 });
  assert.deepEqual(
    generate(new Sampler(VOCAB, { ...params, endless: true }), 100),
    generate(new Sampler(VOCAB, { ...params, max_history: 100 }), 100),
  );
});

test("misuse is an error", () => {
  const sampler = new Sampler(VOCAB);
  assert.throws(() => sampler.sample(LOGITS, { temperature: 1 }), /temperature .* update\(\)/);
  assert.throws(() => sampler.accept(), /token must be a number/);
  assert.throws(() => sampler.rewind(1), { status: 1 });
  assert.throws(() => new Sampler({ temperature: 1 }), /vocab must be a number/);
  sampler.free();
  sampler.free();
  assert.throws(() => sampler.sample(LOGITS), /freed/);
});

test("neither calls nor refusals leak", () => {
  const round = () => {
    const sampler = new Sampler(VOCAB, PARAMS);
    sampler.update({ allowed_ids: [...LOGITS.keys()] });
    sampler.logprobs(LOGITS, 1, VOCAB);
    Sampler.restore(sampler.save()).free();
    assert.throws(() => sample(LOGITS, { bias: { 1: 1 }, top_p: 2 }));
    sampler.free();
  };
  const memoryBytes = () => new LogitsBuffer(1).values.buffer.byteLength;
  round();
  const before = memoryBytes();
  for (let rounds = before / (4 * VOCAB); rounds > 0; rounds--) round();
  assert.equal(memoryBytes(), before);
});

test("the manual's examples run", async () => {
  const manual = readFileSync(new URL("../../../docs/javascript.md", import.meta.url), "utf8");
  const code = Array.from(manual.matchAll(/^```js\n(.*?)^```/gms), (block) => block[1]).join("");
  const host = `const vocab = 100, promptIds = [1, 2], endToken = 7;
    const nextLogits = async () => new Float32Array(vocab).fill(5, 7, 9);
    const writeLogits = (out) => out.fill(1);`;
  const module = host + code.replace('"tokpick"', JSON.stringify(import.meta.resolve("tokpick")));
  const url = `data:text/javascript,${encodeURIComponent(`${module} export { output };`)}`;
  assert.equal((await import(url)).output.at(-1), 7);
});
