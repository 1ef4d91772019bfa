#!/usr/bin/env -S node --no-warnings --no-turbo-fast-api-calls
// Runs a test program that was compiled for WASI: run.js PROGRAM [ARGUMENT...]
// Without the second flag, node 20 can crash in a call into WASI.
import { readFileSync } from "node:fs";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { WASI } from "node:wasi";

const args = process.argv.slice(2);
const root = fileURLToPath(new URL("../../../..", import.meta.url));
const preopens = { [root]: root };
const wasi = new WASI({ version: "preview1", args, env: process.env, preopens });

/** See cmocka.c. */
const runner = {
  attempt(test, state) {
    try {
      instance.exports.run_test(test, state);
      return 0;
    } catch (outcome) {
      if (typeof outcome !== "number") throw outcome;
      return outcome;
    }
  },
  leave(outcome) {
    throw outcome;
  },
};

const imports = { ...wasi.getImportObject(), runner };
const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), imports);
process.exitCode = wasi.start(instance);
