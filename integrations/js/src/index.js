export { LogitsBuffer } from "./buffer.js";
export { init, TokpickError } from "./native.js";
export { parameters } from "./params.js";
export { useIsa } from "./rows.js";
export { Sampler } from "./sampler.js";
export { filter, logprobs, maskAllow, sample, shortlist, step } from "./step.js";
