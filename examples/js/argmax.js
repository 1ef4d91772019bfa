/** The least that a sampler in JavaScript must do. @param {Float32Array} logits */
export function plainArgmax(logits) {
  let best = 0;
  for (let id = 1, top = logits[0]; id < logits.length; id++) {
    if (logits[id] > top) {
      top = logits[id];
      best = id;
    }
  }
  return best;
}
