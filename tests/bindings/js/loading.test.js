import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { init, sample } from "tokpick";

test("init comes first, may be tried again, and loads once", async () => {
  const logits = Float32Array.of(1, 3, 2);
  assert.throws(() => sample(logits), /await init\(\) first/);
  await assert.rejects(init(new URL("absent.wasm", import.meta.url)), /absent\.wasm/);
  await assert.rejects(init(Uint8Array.of(1, 2, 3)), WebAssembly.CompileError);

  const bytes = readFileSync(new URL(import.meta.resolve("tokpick/tokpick.wasm")));
  const module = await WebAssembly.compile(bytes);
  assert.deepEqual(WebAssembly.Module.imports(module), []);
  await init(module);
  await init(Uint8Array.of(1, 2, 3));
  assert.equal(sample(logits), 1);
});

test("the package has the library's version", () => {
  const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
  const { version } = JSON.parse(read("node_modules/tokpick/package.json"));
  assert.ok(read("../../../include/tokpick.h").includes(`TOKPICK_VERSION "${version}"`));
});
