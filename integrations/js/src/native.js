// The WebAssembly instance: its functions, its memory and its errors.

/** @typedef {Record<string, (...args: (number | bigint)[]) => number>} Functions */

const OUT_OF_MEMORY = 6;

/** @type {Functions} The C functions. Pointers are numbers, and 64-bit integers are bigints. */
export let c = new Proxy(
  {},
  {
    get() {
      throw new Error("tokpick is not loaded: await init() first");
    },
  },
);

/** @type {WebAssembly.Memory} Any C function may grow it, which empties earlier views of it. */
export let memory;

/** @type {DataView | undefined} */
let view;

/** @type {Promise<void> | undefined} */
let loading;

/** @type {typeof import("../tokpick.js").init} */
export function init(source = new URL("../dist/tokpick.wasm", import.meta.url)) {
  loading ??= load(source).catch((error) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

/** @param {string | URL | BufferSource | WebAssembly.Module} source */
async function load(source) {
  const code = typeof source === "string" || source instanceof URL ? await read(source) : source;
  const module =
    code instanceof WebAssembly.Module
      ? code
      : await WebAssembly.compile(/** @type {BufferSource} */ (code));
  const { exports } = await WebAssembly.instantiate(module);
  /** @type {() => void} */ (exports._initialize)();
  memory = /** @type {WebAssembly.Memory} */ (exports.memory);
  c = /** @type {Functions} */ (exports);
}

/** @param {string | URL} url @returns {Promise<BufferSource>} */
async function read(url) {
  // Node cannot fetch a file. Bundlers would try to follow an import of its module.
  if (String(url).startsWith("file:") && "process" in globalThis)
    return Reflect.get(globalThis, "process").getBuiltinModule("fs").readFileSync(new URL(url));
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: HTTP ${response.status}`);
  return response.arrayBuffer();
}

export class TokpickError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.name = "TokpickError";
    this.status = status;
  }
}

/** @param {number} status */
export function check(status) {
  if (status !== 0) throw new TokpickError(status, textAt(c.tokpick_last_error()));
}

/** Checks a result of malloc. @param {number} block */
export function allocated(block) {
  if (block === 0) throw new TokpickError(OUT_OF_MEMORY, "out of memory");
  return block;
}

/** The memory as it is now. */
export function heap() {
  if (view?.buffer !== memory.buffer) view = new DataView(memory.buffer);
  return view;
}

/** Reads an int32_t, a size_t or a pointer. @param {number} address */
export function wordAt(address) {
  return heap().getInt32(address, true);
}

/** @param {number} address */
export function textAt(address) {
  const bytes = new Uint8Array(memory.buffer, address);
  return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
}

/**
 * Copies an array out of the memory.
 * @template {{ slice(): T }} T
 * @param {new (buffer: ArrayBuffer, address: number, length: number) => T} Type
 * @param {number} address @param {number} length
 */
export function arrayAt(Type, address, length) {
  return new Type(memory.buffer, address, length).slice();
}

/** The memory that one call's arguments and results need. */
export class Scratch {
  /** @type {number[]} */
  #blocks = [];

  /** Runs `call`, then frees what it took. @template T @param {(scratch: Scratch) => T} call */
  static during(call) {
    const scratch = new Scratch();
    try {
      return call(scratch);
    } finally {
      for (const block of scratch.#blocks) c.free(block);
    }
  }

  /** Takes over a result of malloc. @param {number} block */
  own(block) {
    this.#blocks.push(allocated(block));
    return block;
  }

  /** @param {number} bytes */
  allocate(bytes) {
    return this.own(bytes < 2 ** 31 ? c.malloc(bytes || 1) : 0);
  }

  /** @param {ArrayBufferView} array */
  copy({ buffer, byteOffset, byteLength }) {
    const block = this.allocate(byteLength);
    new Uint8Array(memory.buffer).set(new Uint8Array(buffer, byteOffset, byteLength), block);
    return block;
  }

  /** Returns the word that `call` writes. @param {(address: number) => number} call */
  result(call) {
    const address = this.allocate(4);
    check(call(address));
    return wordAt(address);
  }
}
