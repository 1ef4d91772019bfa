// Parameters by name, written into a tokpick_params as the library's own table directs.
import { c, check, heap, textAt, wordAt } from "./native.js";
import * as values from "./values.js";

/** @typedef {import("../tokpick.js").Parameter} Parameter */
/** @typedef {import("./native.js").Scratch} Scratch */
/** @typedef {{ parameter: Parameter, offset: number, bit: bigint }} Field */

/** @type {Parameter["type"][]} By tokpick_param_type. */
const TYPES = ["number", "integer", "integer", "name", "ids", "sequences", "names", "bias"];

/** @type {Map<string, Field> | undefined} */
let table;

/** Reads a tokpick_param_info. @param {number} info @returns {Parameter} */
function parameterAt(info) {
  const names = [];
  for (let next = c.param_names(info); next && wordAt(next); next += 4)
    names.push(textAt(wordAt(next)));
  const [type, highest] = [TYPES[c.param_type(info)], c.param_highest(info)];
  return Object.freeze({
    name: /** @type {Parameter["name"]} */ (textAt(c.param_name(info))),
    type: type === "integer" && highest === 1 ? "boolean" : type,
    ...{ initial: c.param_initial(info), lowest: c.param_lowest(info), highest },
    ...{ range: textAt(c.param_range(info)), help: textAt(c.param_help(info)) },
    names: Object.freeze(names),
  });
}

function fields() {
  if (!table) {
    const read = new Map();
    for (let info; (info = c.tokpick_param_at(read.size)); ) {
      const [parameter, bit] = [parameterAt(info), 1n << BigInt(read.size)];
      read.set(parameter.name, { parameter, offset: c.param_offset(info), bit });
    }
    table = read;
  }
  return table;
}

/** @param {string} name */
function fieldNamed(name) {
  const field = fields().get(name);
  if (!field) throw new TypeError(`${name} is not a parameter; parameters() lists them`);
  return field;
}

/** @type {typeof import("../tokpick.js").parameters} */
export function parameters() {
  return Array.from(fields().values(), (field) => field.parameter);
}

/**
 * A list's fields: a pointer to each array, then their length.
 * @param {Scratch} scratch @param {number} address @param {(Int32Array | Float64Array)[]} arrays
 */
function writeList(scratch, address, ...arrays) {
  const words = [...arrays.map((array) => scratch.copy(array)), arrays[0].length];
  words.forEach((word, index) => heap().setInt32(address + 4 * index, word, true));
}

/** @param {unknown} value @param {string} name @returns {[unknown, unknown][]} */
function pairs(value, name) {
  if (values.kindOf(value) === "Map") return [.../** @type {Map<unknown, unknown>} */ (value)];
  const entries = Object.entries(values.record(value, name));
  return entries.map(([id, amount]) => [/^-?\d+$/.test(id) ? Number(id) : id, amount]);
}

/**
 * @param {Scratch} scratch @param {number} address @param {Parameter} parameter
 * @param {unknown} value
 */
function writeField(scratch, address, { name, type, lowest, names }, value) {
  switch (type) {
    case "number":
      return heap().setFloat64(address, values.double(value, name), true);
    case "integer": {
      const convert = lowest === 0 ? values.seed : values.int64;
      return heap().setBigInt64(address, convert(value, name), true);
    }
    case "boolean":
      return heap().setBigInt64(address, BigInt(values.choice(value, name, [false, true])), true);
    case "name":
      return heap().setInt32(address, values.choice(value, name, names), true);
    case "names": {
      const numbers = values.list(value, name).map((each) => values.choice(each, name, names));
      return writeList(scratch, address, Int32Array.from(numbers));
    }
    case "ids":
      return writeList(scratch, address, values.ids(value, name));
    case "sequences": {
      const ended = values.list(value, name).flatMap((each) => [
        ...values.ids(each, `a sequence of ${name}`, 0),
        -1,
      ]);
      return writeList(scratch, address, Int32Array.from(ended));
    }
    case "bias": {
      const biases = pairs(value, name);
      const ids = Int32Array.from(biases, ([id]) => values.int32(id, `an id in ${name}`));
      const amounts = Float64Array.from(biases, ([, amount]) => values.double(amount, name));
      return writeList(scratch, address, ids, amounts);
    }
  }
}

/**
 * Lays `given` over the tokpick_params at `base`; or over the defaults, with a fresh seed.
 * `hasTemperature` tells whether the user named that of the base.
 * @param {Scratch} scratch @param {Record<string, unknown>} given
 */
export function writeParams(scratch, given, hasPosition = true, base = 0, hasTemperature = false) {
  const params = scratch.own(c.new_params(base));
  let named = hasTemperature ? fieldNamed("temperature").bit : 0n;
  const seed = given.seed ?? (base ? null : -1);
  for (const [name, value] of Object.entries({ ...given, seed })) {
    const { parameter, offset, bit } = fieldNamed(name);
    if (value == null) continue;
    writeField(scratch, params + offset, parameter, value);
    if (name !== "seed" || values.isSeed(value)) named |= bit;
  }
  check(c.tokpick_params_resolve(params, named, Number(hasPosition)));
  return params;
}
