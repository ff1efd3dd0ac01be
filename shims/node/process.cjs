// State that belongs to the whole process. Under mocha, a test that changes it would change every later test.
// `src/generate/script/isolation.rs` has the lines of a test that put each back.
"use strict";

const events = require("node:events");

/** By the expression with which a test gets at each, or as `module#name`. @type {Record<string, any>} */
const OWNERS = { globalThis, console, Math, JSON, Date, Error, Promise };
for (const kind of [Object, Array, String, Number, BigInt, Boolean, Function, Date, RegExp, Error, Promise, Map, Set, Buffer]) {
  OWNERS[`${kind.name}.prototype`] = kind.prototype;
}
for (const name of ["http", "https"]) OWNERS[`${name}#globalAgent`] = require(`node:${name}`).globalAgent;

function readUmask() {
  const mask = process.umask(0);
  process.umask(mask);
  return mask;
}

/** @param {PropertyDescriptor | undefined} first @param {PropertyDescriptor | undefined} second */
function isSame(first, second) {
  // Node turns some of its globals from getters into values when they are first read.
  return first?.get ? second !== undefined : !first === !second && Object.is(first?.value, second?.value);
}

class ProcessState {
  constructor() {
    this.properties = Object.entries(OWNERS).map(([name, owner]) => ({ name, owner, saved: Object.getOwnPropertyDescriptors(owner) }));
    /** @type {Map<any, Function[]>} */
    this.listeners = new Map(process.eventNames().map((event) => [event, process.rawListeners(event)]));
    this.umask = readUmask();
    this.exitCode = process.exitCode;
    this.maxListeners = events.defaultMaxListeners;
  }

  /** Puts back what has changed, and names it. */
  restore() {
    const changed = [];
    for (const { name, owner, saved } of this.properties) {
      for (const key of new Set([...Object.getOwnPropertyNames(owner), ...Object.keys(saved)])) {
        const before = Object.hasOwn(saved, key) ? saved[key] : undefined;
        if (isSame(before, Object.getOwnPropertyDescriptor(owner, key))) continue;
        // The probe itself swaps this one at each load.
        if (owner === Math && key === "random") continue;
        changed.push(`${name}:${key}`);
        if (before) Reflect.defineProperty(owner, key, before);
        else Reflect.deleteProperty(owner, key);
      }
    }
    for (const event of process.eventNames()) {
      const added = process.rawListeners(event).filter((listener) => !this.listeners.get(event)?.includes(listener));
      added.forEach((listener) => process.off(event, /** @type {any} */ (listener)));
      if (added.length > 0) changed.push(`listeners:${String(event)}`);
    }
    if (process.umask(this.umask) !== this.umask) changed.push("umask");
    if (process.exitCode !== this.exitCode) changed.push("exit code");
    process.exitCode = this.exitCode;
    if (events.defaultMaxListeners !== this.maxListeners) changed.push("max listeners");
    events.defaultMaxListeners = this.maxListeners;
    return changed;
  }
}

module.exports = { ProcessState };
