// JavaScript values as the JSON that aqe reads. `src/generate/report.rs` is the other end.
"use strict";

const { Stats } = require("node:fs");
const { types } = require("node:util");
const { insides, spies } = require("./doubles.cjs");
const { isA, isError, isExactly, isPlain } = require("./realm.cjs");

const OPAQUE = { opaque: null };
const MAX_ITEMS = 40;
const MAX_TEXT = 4000;
// Stands for the case's folder inside a text.
const FOLDER = "\ue000";

/** @typedef {(value: any) => string[] | undefined} Namer The module and name under which a value is exported. */

/** `undefined` for objects and functions. @param {any} value */
function scalar(value) {
  switch (typeof value) {
    case "undefined":
      return { undefined: null };
    case "boolean":
      return value;
    case "string":
      return /\p{Surrogate}/u.test(value) ? OPAQUE : value;
    case "number":
      return Number.isSafeInteger(value) && !Object.is(value, -0) ? value : { float: Object.is(value, -0) ? "-0" : String(value) };
    case "bigint":
      return { big: String(value) };
    case "symbol":
      return OPAQUE;
    default:
      return value === null ? null : undefined;
  }
}

/** The nearest class that a test can name. @param {any} value @param {Namer} nameOf @returns {string[]} */
function classOf(value, nameOf) {
  const parent = value === null || value === undefined ? null : Object.getPrototypeOf(value);
  return parent ? (nameOf(parent.constructor) ?? classOf(parent, nameOf)) : ["globalThis", "Object"];
}

/**
 * One side of a comparison. Runs none of the project's code.
 * @param {any} given @param {Namer} nameOf @returns {any}
 */
function brief(given, nameOf, depth = 2) {
  const plain = scalar(typeof given === "string" ? given.slice(0, 300) : given);
  if (plain !== undefined) return plain;
  if (spies.has(given)) return { spy: spies.get(given) };
  const value = insides.get(given) ?? given;
  const inner = (/** @type {any} */ item) => brief(item, nameOf, depth - 1);
  if (typeof value === "function") return nameOf(value) ? { name: nameOf(value) } : { function: null };
  if (types.isRegExp(value)) return { pattern: value.source };
  if (depth > 0 && Array.isArray(value)) return { list: Array.from(value.slice(0, 32), inner) };
  if (depth > 0 && (types.isSet(value) || types.isMap(value))) return { set: [...value.keys()].slice(0, 16).map(inner) };
  if (depth > 0 && !types.isProxy(value) && (isPlain(value) || !Object.getPrototypeOf(value))) {
    const fields = Object.entries(Object.getOwnPropertyDescriptors(value)).slice(0, 24);
    return { map: fields.map(([key, field]) => [key, inner(field.value)]) };
  }
  return { object: [classOf(value, nameOf), [], null, null] };
}

/** Describes results and state in full. */
class Snapshot {
  /** @param {string} folder @param {string[]} machine @param {Namer} nameOf @param {string[]} privates */
  constructor(folder, machine, nameOf, privates) {
    this.folder = folder;
    this.machine = machine;
    this.nameOf = nameOf;
    this.privates = privates;
    /** The objects that the case has a name for. @type {Map<any, any>} */
    this.known = new Map();
    this.readsGetters = false;
  }

  /** @param {any} value @returns {any} */
  of(value, depth = 4, byName = true) {
    try {
      return this.describe(value, depth, byName);
    } catch {
      return OPAQUE;
    }
  }

  /** @param {string} text */
  text(text) {
    const shown = text.replaceAll(this.folder, FOLDER);
    const isFit = !text.includes(FOLDER) && !this.machine.some((path) => shown.includes(path));
    return isFit && shown.length <= MAX_TEXT ? scalar(shown) : OPAQUE;
  }

  /** @param {any} value @param {number} depth @param {boolean} byName */
  describe(value, depth, byName) {
    const plain = typeof value === "string" ? this.text(value) : scalar(value);
    if (plain !== undefined) return plain;
    if (byName && this.known.has(value) && !Array.isArray(value)) return this.known.get(value);
    if (typeof value === "function") return this.nameOf(value) ? { name: this.nameOf(value) } : { function: null };
    if (!depth || types.isPromise(value) || types.isProxy(value)) return OPAQUE;
    const inner = (/** @type {any} */ item) => this.of(item, depth - 1);
    if (Buffer.isBuffer(value)) return value.length > MAX_TEXT ? OPAQUE : { bytes: value.toString("latin1") };
    if (types.isDate(value)) return { new: [["globalThis", "Date"], [["", value.toISOString()]]] };
    const keys = Object.keys(value);
    if (isExactly(value, "Array") && keys.length === value.length && keys.length <= MAX_ITEMS) {
      return { list: value.map(inner) };
    }
    if (isPlain(value) && keys.length === Reflect.ownKeys(value).length && keys.length <= MAX_ITEMS) {
      return { map: keys.map((key) => [this.text(key), inner(value[key])]) };
    }
    return this.instance(value, depth);
  }

  /** @param {any} value @param {number} depth */
  instance(value, depth) {
    const kind = classOf(value, this.nameOf);
    const isOurs = kind[0] !== "globalThis";
    const names = Array.isArray(value) || (depth < 4 && !isOurs && !isError(value)) ? [] : Object.keys(value);
    // The rest of a file's status is the machine's.
    if (value instanceof Stats) names.splice(0, names.length, ...(value.isFile() ? ["size"] : []));
    if (isError(value)) names.unshift("message");
    for (let owner = value; this.readsGetters && isOurs && depth > 2 && (owner = Object.getPrototypeOf(owner)); ) {
      names.push(...Object.entries(Object.getOwnPropertyDescriptors(owner)).flatMap(([name, it]) => (it.get ? [name] : [])));
    }
    const isShown = (/** @type {string} */ name) => /^[a-z$][\w$]*$/i.test(name) && name !== "stack" && !this.privates.includes(name);
    const attributes = [...new Set(names)].filter(isShown).slice(0, 24);
    let items = Array.isArray(value) ? value.length : null;
    // Iterating over an iterator would use it up.
    if (items === null && depth > 1 && value[Symbol.iterator] && !value.next && (this.readsGetters || !isOurs)) {
      items = this.of([...value], depth);
    }
    const text = types.isRegExp(value) || isA(value, "URL") ? this.text(String(value)) : null;
    return { object: [kind, attributes.map((name) => [name, this.of(value[name], depth - 1)]), text, items] };
  }
}

module.exports = { OPAQUE, Snapshot, brief, classOf };
