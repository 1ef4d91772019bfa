// The installed package and the example page, in headless Chromium.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";

import { init, sample, shortlist } from "tokpick";

import { openChromium } from "./chromium.js";
import { assertGolden } from "./golden.js";

const PACKAGE = "/tests/bindings/js/node_modules/tokpick/src/index.js";
const DEFAULTS = { temperature: 0.8, top_k: 40, top_p: 0.95, min_p: 0.05, seed: 1 };

let page;
before(async () => {
  [page] = await Promise.all([openChromium(), init()]);
});
after(() => page.close());

/** Counted from the end of the file, so that the page's reader of the header is checked. */
function realRow(model, vocab, fromEnd) {
  const file = readFileSync(new URL(`../../../tools/rows/data/${model}.npy`, import.meta.url));
  const start = file.byteOffset + file.length - 4 * vocab * fromEnd;
  return new Float32Array(file.buffer, start, vocab);
}

async function openExample(width = 1200, scheme = "light") {
  const metrics = { width, height: 1000, deviceScaleFactor: 1, mobile: false };
  await page.send("Emulation.setDeviceMetricsOverride", metrics);
  const features = [{ name: "prefers-color-scheme", value: scheme }];
  await page.send("Emulation.setEmulatedMedia", { features });
  await page.visit("/examples/js/");
  await page.until(() => !document.querySelector("main").hidden);
}

const texts = (selector) =>
  page.evaluate((all) => [...document.querySelectorAll(all)].map((e) => e.textContent), selector);

/** Sets controls, or clicks those whose value is null, then waits for the page to be drawn. */
const use = (controls) =>
  page.evaluate(async (values) => {
    for (const [selector, value] of Object.entries(values)) {
      const control = document.querySelector(selector);
      if (value === null) control.click();
      else Object.assign(control, { value }).dispatchEvent(new Event("input", { bubbles: true }));
    }
    await new Promise(requestAnimationFrame);
  }, controls);

async function assertShows(logits, params) {
  const kept = shortlist(logits, logits.length, params).ids.length;
  const [summary] = await texts("#summary");
  assert.ok(summary.replaceAll(",", "").startsWith(`${kept} of ${logits.length} `), summary);
  const drawn = await page.evaluate(() =>
    [...document.querySelector("#drawn").children].map((each) => each.title),
  );
  const expected = Array.from({ length: 24 }, (_, position) => {
    return `id ${sample(logits, { ...params, position })}`;
  });
  assert.deepEqual(drawn, expected);
  const draws = await texts("#kept td:last-child");
  assert.equal(draws.reduce((sum, count) => sum + Number(count), 0), 200);
  assert.deepEqual(page.uncaught, []);
}

test("the golden tokens are the same in a browser", async () => {
  await page.visit("/tests/bindings/js/package.json");
  const results = await page.evaluate(async (path) => {
    const [tokpick, { runGolden }] = await Promise.all([import(path), import("./golden.js")]);
    await tokpick.init();
    return runGolden(tokpick, await (await fetch("/tests/golden/vectors.txt")).text());
  }, PACKAGE);
  assertGolden(assert, results);
});

test("a Float16Array needs no dtype", async () => {
  const logits = await page.evaluate(async (path) => {
    const { init, shortlist } = await import(path);
    await init();
    return [...shortlist(Float16Array.of(0.5, -2, 3), 3, { temperature: 1 }).logits];
  }, PACKAGE);
  assert.deepEqual(logits, [3, 0.5, -2]);
});

test("the page shows what node keeps and draws, as its controls move", async () => {
  const gpt2 = realRow("gpt2", 50257, 2);
  await openExample();
  await assertShows(gpt2, DEFAULTS);

  await use({ "#temperature": 1.5, "#top_k": 0, "#min_p": 0, "#order": "llama.cpp" });
  const hot = { ...DEFAULTS, temperature: 1.5, top_k: 0, min_p: 0, order: "llama.cpp" };
  await assertShows(gpt2, hot);
  assert.deepEqual(await texts("#temperature-value"), ["1.5"]);

  await use({ "#row": 9, "#typical_p": 0.5, "#next-seed": null });
  await assertShows(realRow("xlm-roberta", 250002, 1), { ...hot, typical_p: 0.5, seed: 2 });

  await use({ "[type=reset]": null });
  await assertShows(gpt2, { ...DEFAULTS, seed: 2 });
});

test("the page times three ways, until the settings change", async () => {
  await openExample();
  await use({ "#time": null });
  await page.until(() => document.querySelector("#times td"));
  const times = await texts("#times .bar");
  assert.equal(times.length, 3);
  for (const time of times) assert.match(time, /^\d+\.\d µs$/);
  await use({ "#top_p": 0.5 });
  assert.deepEqual(await texts("#times .bar"), []);
});

test("the page fits a phone", async () => {
  await openExample(360, "dark");
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= 360));
});

test("the page says how to build the library if it is missing", async () => {
  page.missing.add("/integrations/js/dist/tokpick.wasm");
  await page.visit("/examples/js/");
  await page.until(() => document.body.innerText.includes("tokpick.wasm: HTTP 404"));
  assert.match(await page.evaluate(() => document.body.innerText), /build\.sh/);
});
