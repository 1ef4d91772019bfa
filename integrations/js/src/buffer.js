// A row that lives in WebAssembly's memory, and so needs no copy.
import { allocated, c, memory } from "./native.js";
import * as values from "./values.js";

/** @typedef {import("../tokpick.js").LogitsBuffer} Declared */

/** @type {FinalizationRegistry<number>} */
const unfreed = new FinalizationRegistry((address) => c.free(address));

/** @implements {Declared} */
export class LogitsBuffer {
  #address;
  #length;

  /** @param {number} length */
  constructor(length) {
    this.#length = values.size(length, "length");
    this.#address = allocated(c.calloc(this.#length || 1, 4));
    unfreed.register(this, this.#address, this);
  }

  get values() {
    if (!this.#address) throw new Error("this buffer has been freed");
    return new Float32Array(memory.buffer, this.#address, this.#length);
  }

  free() {
    unfreed.unregister(this);
    c.free(this.#address);
    this.#address = 0;
  }
}
