// Runs tests/golden/vectors.txt, whose top gives the format, in node or in a browser.

const VOCAB = 50257;

function goldenRow() {
  const wrap = (bits) => BigInt.asUintN(64, bits);
  let state = 2026n;
  return Float32Array.from({ length: VOCAB }, () => {
    let b = (state = wrap(state + 0x9e3779b97f4a7c15n));
    b = wrap((b ^ (b >> 30n)) * 0xbf58476d1ce4e5b9n);
    b = wrap((b ^ (b >> 27n)) * 0x94d049bb133111ebn);
    b ^= b >> 31n;
    return Number((b % 4096n) + ((b / 4096n) % 4096n) + (b >> 54n === 0n ? 6000n : 0n)) / 512;
  });
}

/** The row holds only 0 and positive numbers that are normal in f16. */
function cutTo(dtype, row) {
  const cut = { bf16: (bits) => bits >>> 16, f16: (bits) => bits && (bits >>> 13) - (112 << 10) };
  return dtype ? Uint16Array.from(new Uint32Array(row.buffer), cut[dtype]) : row;
}

const numbers = (text) => text.split(",").map(Number);

const READERS = {
  number: Number,
  integer: BigInt,
  boolean: (text) => text === "1",
  name: String,
  names: (text) => text.split(","),
  ids: numbers,
  sequences: (text) => text.split(",-1,").map(numbers),
  bias: (text) => new Map(text.split(",").map((pair) => pair.split(":").map(Number))),
};

/** Each line of such a file, with its parameters and its other words. */
export function readLines(parameters, text) {
  const types = Object.fromEntries(parameters().map(({ name, type }) => [name, type]));
  const lines = text.split("\n").filter((line) => line && !line.startsWith("#"));
  return lines.map((line) => {
    const read = { line, params: {} };
    for (const [name, value] of line.split(" ").map((word) => word.split("="))) {
      if (name in types) read.params[name] = READERS[types[name]](value);
      else read[name] = value;
    }
    return read;
  });
}

/** For each line, what the library gives and what it should. */
export function runGolden({ maskAllow, parameters, Sampler }, vectors) {
  const row = goldenRow();
  return readLines(parameters, vectors).map((words) => {
    const { line, params, dtype, allow_every, prompt, kept, logprob, tokens } = words;
    const logits = cutTo(dtype, row);
    const allowed = allow_every && [...row.keys()].filter((id) => id % allow_every === 0);
    const options = { dtype, mask: allowed && maskAllow(allowed, VOCAB) };

    const sampler = new Sampler(VOCAB, params);
    if (prompt) sampler.prompt(numbers(prompt));
    const actual = {
      kept: sampler.shortlist(logits, VOCAB, options).ids.length,
      logprob: sampler.logprobs(logits, sampler.sample(logits, options), 0, options).logprob,
      tokens: Array.from({ length: 8 }, () => {
        const token = sampler.sample(logits, options);
        sampler.accept(token);
        return token;
      }),
    };
    sampler.free();
    const expected = { kept: Number(kept), logprob: Number(logprob), tokens: numbers(tokens) };
    return { line, actual, expected };
  });
}

export function assertGolden(assert, results) {
  assert.ok(results.length >= 30);
  for (const { line, actual, expected } of results) {
    assert.deepEqual([actual.tokens, actual.kept], [expected.tokens, expected.kept], line);
    assert.ok(Math.abs(actual.logprob - expected.logprob) <= 1e-4, line);
  }
}
