// What TypeScript must accept and refuse of the installed package.
import { filter, init, logprobs, maskAllow, sample, Sampler, TokpickError } from "tokpick";

await init();
const logits = new Float32Array(4);
const token: number = sample(logits, { top_p: 0.9, seed: 1n, order: "vllm", bias: { 1: -2 } });
const sampler = new Sampler(4, { bad_words: [[1, 2]], stages: ["top_k"], endless: true });
sampler.prompt(new BigInt64Array(2));
sampler.accept(sampler.sample(new Float16Array(4), { mask: maskAllow([token], 4) }));
logprobs(new Uint16Array(4), token, 2, { dtype: "bf16" }).topIds satisfies Int32Array;
export const statusOf = (error: unknown) => (error instanceof TokpickError ? error.status : 0);

// @ts-expect-error: no such parameter
sample(logits, { topP: 0.9 });
// @ts-expect-error: no such order
sample(logits, { order: "hf" });
// @ts-expect-error: only sample has a position
filter(logits, { position: 1 });
// @ts-expect-error: not a row
sample(new Float64Array(4));
