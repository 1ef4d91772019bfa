// From JavaScript's values to C's. WebAssembly would wrap, truncate or zero whatever does not fit,
// so that is refused here. The library checks the rest.

/** Such as "Float32Array". Unlike instanceof, it holds across frames. @param {unknown} value */
export function kindOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @param {unknown} value @param {string} name */
export function double(value, name) {
  if (typeof value !== "number")
    throw new TypeError(`${name} must be a number, not ${kindOf(value)}`);
  return value;
}

/**
 * @param {unknown} value @param {string} name
 * @param {number | bigint} lowest @param {number | bigint} highest
 */
function integer(value, name, lowest, highest) {
  const whole = typeof value === "bigint" ? value : double(value, name);
  if (!(typeof whole === "bigint" || Number.isInteger(whole)) || whole < lowest || whole > highest)
    throw new RangeError(`${name} must be an integer from ${lowest} to ${highest}, not ${whole}`);
  return whole;
}

/** @param {unknown} value @param {string} name */
export function int32(value, name, lowest = -(2 ** 31)) {
  return Number(integer(value, name, lowest, 2 ** 31 - 1));
}

/** @param {unknown} value @param {string} name */
export function size(value, name) {
  return int32(value, name, 0);
}

/** @param {unknown} value @param {string} name */
export function int64(value, name) {
  return BigInt(integer(value, name, -0x8000000000000000n, 0x7fffffffffffffffn));
}

/** @param {unknown} value @param {string} name */
export function uint64(value, name) {
  return BigInt(integer(value, name, 0, 0xffffffffffffffffn));
}

/** @param {unknown} value @param {string} name @returns {unknown[]} */
export function list(value, name) {
  if (!kindOf(value).endsWith("Array"))
    throw new TypeError(`${name} must be an array, not ${kindOf(value)}`);
  return Array.from(/** @type {ArrayLike<unknown>} */ (value));
}

/** @param {unknown} value @param {string} name @param {number} [lowest] */
export function ids(value, name, lowest) {
  const item = `an id in ${name}`;
  return Int32Array.from(list(value, name), (id) => int32(id, item, lowest));
}

/** @param {unknown} value @param {string} name @param {readonly unknown[]} choices */
export function choice(value, name, choices) {
  const index = choices.indexOf(value);
  if (index < 0) throw new RangeError(`${name} must be one of ${choices.join(", ")}`);
  return index;
}

/** @param {unknown} value @param {string} name @returns {Record<string, unknown>} */
export function record(value, name) {
  if (kindOf(value) !== "Object")
    throw new TypeError(`${name} must be an object, not ${kindOf(value)}`);
  return /** @type {Record<string, unknown>} */ (value);
}

/** No seed and -1 ask for a fresh one. @param {unknown} value */
export function isSeed(value) {
  return value != null && value !== -1 && value !== -1n;
}

/** Negative seeds count back from 2^64. @param {unknown} value @param {string} name */
export function seed(value, name) {
  if (!isSeed(value)) return BigInt(Math.floor(Math.random() * 2 ** 53));
  return BigInt(integer(value, name, -0x8000000000000000n, 0xffffffffffffffffn));
}
