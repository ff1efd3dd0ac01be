// State that belongs to the whole process. Under mocha, a test that changes it would change every later test.
// `src/generate/script/isolation.rs` has the lines of a test that put each back.
"use strict";

const events = require("node:events");
const { realm } = require("./realm.cjs");

const OBJECTS = "globalThis console Math JSON Date Error Promise";
const CLASSES = "Object Array String Number BigInt Boolean Function Date RegExp Error Promise Map Set Buffer";

/** By the expression with which a test gets at each, or as `module#name`. @returns {[string, any][]} */
function owners() {
  /** @type {(names: string, owner: (name: string) => [string, any]) => [string, any][]} */
  const each = (names, owner) => names.split(" ").map(owner);
  return [
    ...each(OBJECTS, (name) => [name, realm.global[name]]),
    ...each(CLASSES, (name) => [`${name}.prototype`, realm.global[name]?.prototype ?? {}]),
    ...each("http https", (name) => [`${name}#globalAgent`, require(`node:${name}`).globalAgent]),
  ];
}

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
    /** @type {NodeJS.Process} */
    const process = realm.global.process;
    this.process = process;
    this.properties = owners().map(([name, owner]) => ({ name, owner, saved: Object.getOwnPropertyDescriptors(owner) }));
    /** @type {Map<any, Function[]>} */
    this.listeners = new Map(process.eventNames().map((event) => [event, process.rawListeners(event)]));
    this.umask = readUmask();
    this.exitCode = process.exitCode;
    this.maxListeners = events.defaultMaxListeners;
  }

  /** Puts back what has changed, and names it. */
  restore() {
    const { process } = this;
    const changed = [];
    for (const { name, owner, saved } of this.properties) {
      for (const key of new Set([...Object.getOwnPropertyNames(owner), ...Object.keys(saved)])) {
        const before = Object.hasOwn(saved, key) ? saved[key] : undefined;
        if (isSame(before, Object.getOwnPropertyDescriptor(owner, key))) continue;
        // The probe itself swaps this one at each load.
        if (name === "Math" && key === "random") continue;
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
