// speed.js READ.wasm: times each recipe against a read of the row, as docs/javascript.md describes.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import process from "node:process";

import { plainArgmax } from "../../../examples/js/argmax.js";
import { init, LogitsBuffer, logprobs, sample, useIsa } from "../src/index.js";
import { memory } from "../src/native.js";

const VOCAB = 128256;
const ROWS = 200;
const PASSES = 5;

/** @type {Record<string, import("../tokpick.js").Params>} Those of the native benchmark. */
const RECIPES = {
  greedy: {},
  "min-p": { temperature: 1, min_p: 0.05 },
  "top-k-chain": { temperature: 0.8, top_k: 40, top_p: 0.95, min_p: 0.05 },
  temperature: { temperature: 0.8 },
  "top-p": { temperature: 0.9, top_p: 0.95 },
};

let state = 1;
/** Lehmer's generator, so that every run has the same rows. */
const uniform = () => (state = (state * 48271) % 2147483647) / 2147483647;

/** As the native benchmark's: normal noise, and 20 peaks. */
function peakedRow() {
  const row = new Float32Array(VOCAB);
  for (let id = 0; id < VOCAB; id++)
    row[id] = 2.5 * Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  for (let peak = 0; peak < 20; peak++) row[Math.floor(uniform() * VOCAB)] = 14 + 10 * uniform();
  return row;
}

await init();
const yardstick = await WebAssembly.instantiate(
  /** @type {BufferSource} */ (readFileSync(process.argv[2])),
  { env: { memory } },
);
const read = /** @type {(row: number, bytes: number) => number} */ (
  yardstick.instance.exports.read
);

/** @typedef {(logits: Float32Array, position: number) => number} Case Gives its own time. */

const buffer = new LogitsBuffer(VOCAB);
const array = new Float32Array(VOCAB);

/**
 * Writes the row to `output`, as an engine's last layer would, and then times the call.
 * @param {LogitsBuffer | Float32Array} output @param {(position: number) => unknown} call
 * @returns {Case}
 */
const timed = (output, call) => (logits, position) => {
  (output instanceof LogitsBuffer ? output.values : output).set(logits);
  const start = performance.now();
  call(position);
  return 1000 * (performance.now() - start);
};

const address = buffer.values.byteOffset;
const readCase = timed(buffer, () => read(address, 4 * VOCAB));

/** @param {LogitsBuffer | Float32Array} output @param {string} suffix */
function recipeCases(output, suffix = "") {
  const cases = Object.entries(RECIPES).map(([name, recipe]) => {
    const options = { ...recipe, seed: 1, position: 0 };
    const step = timed(output, (position) => {
      options.position = position;
      return sample(output, options);
    });
    return [name + suffix, step];
  });
  return Object.fromEntries(cases);
}

const rows = Array.from({ length: ROWS }, peakedRow);

/**
 * The median time of each case. They take turns on every row, so all meet the same noise. The first
 * pass is left out, as node compiles optimised code meanwhile.
 * @param {Record<string, Case>} cases
 */
function measure(cases, passes = PASSES) {
  const timings = Object.entries(cases).map(([name, run]) => {
    return { name, run, times: /** @type {number[]} */ ([]) };
  });
  for (let position = 0; position < (passes + 1) * ROWS; position++) {
    for (const { run, times } of timings) {
      const time = run(rows[position % ROWS], position);
      if (position >= ROWS) times.push(time);
    }
  }
  return Object.fromEntries(
    timings.map(({ name, times }) => [name, times.sort((a, b) => a - b)[times.length >> 1]]),
  );
}

const simd = measure({
  read: readCase,
  plain: timed(array, () => plainArgmax(array)),
  logprobs: timed(buffer, () => logprobs(buffer, 0, 20)),
  ...recipeCases(buffer),
  ...recipeCases(array, " copied"),
});
useIsa("scalar");
const scalar = measure({ read: readCase, ...recipeCases(buffer) }, 1);

/** @param {Record<string, number>} run @param {string} name */
const cell = (run, name) => `${run[name].toFixed(1)} (${(run[name] / run.read).toFixed(1)})`;

console.log(`${cpus()[0].model.trim()}, node ${process.version}. Times are in µs, with reads in \
brackets; a read takes ${simd.read.toFixed(1)} µs.

| Recipe | In a \`LogitsBuffer\` | In a \`Float32Array\` | In a \`LogitsBuffer\`, without SIMD |
|---|--:|--:|--:|`);
for (const name of Object.keys(RECIPES)) {
  const cells = [cell(simd, name), cell(simd, `${name} copied`), cell(scalar, name)];
  console.log(`| ${name} | ${cells.join(" | ")} |`);
}
console.log(`
A JavaScript loop that only finds the best token takes ${cell(simd, "plain")}.
\`logprobs()\` with the top 20 takes ${cell(simd, "logprobs")}.`);
