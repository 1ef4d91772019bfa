// Times a step in this browser.
import { sample, useIsa } from "tokpick";

import { plainArgmax } from "./argmax.js";

const ROUNDS = 7;
/** Browsers blur their clocks by up to a millisecond, so calls are timed many at a time. */
const ROUND_MILLISECONDS = 50;

/** @param {(position: number) => unknown} step */
function microsecondsEach(step) {
  const start = performance.now();
  let calls = 0;
  while (performance.now() - start < ROUND_MILLISECONDS) step(calls++);
  return (1000 * (performance.now() - start)) / calls;
}

/**
 * Microseconds for each way to a token. They take turns, and each one's best round counts, since
 * the browser optimises code only once it has run for a while.
 * @param {Float32Array} logits @param {import("tokpick").Params} params
 */
export async function timeStep(logits, params) {
  /** @param {"simd128" | "scalar"} isa */
  const withKernels = (isa) => {
    useIsa(isa);
    const time = microsecondsEach((position) => sample(logits, { ...params, position }));
    useIsa("auto");
    return time;
  };
  const ways = Object.entries({
    tokpick: () => withKernels("simd128"),
    "tokpick without SIMD": () => withKernels("scalar"),
    "A JavaScript loop that only finds the best token": () =>
      microsecondsEach(() => plainArgmax(logits)),
  }).map(([name, time]) => ({ name, time, times: /** @type {number[]} */ ([]) }));

  for (let round = 0; round < ROUNDS; round++) {
    await new Promise((resume) => setTimeout(resume));
    for (const { time, times } of ways) times.push(time());
  }
  return ways.map(({ name, times }) => ({ name, microseconds: Math.min(...times) }));
}
