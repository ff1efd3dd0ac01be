// `process.env` as the code under test sees it: only what a case sets. The framework goes on seeing its own.
"use strict";

const MAX_VARIABLES = 40;

class Environment {
  /** @param {import("./guard.cjs").Guard} guard */
  constructor(guard) {
    this.guard = guard;
    /** @type {Record<string, string>} */
    this.values = {};
    /** The names that the code has read or set. @type {Set<string>} */
    this.used = new Set();
    this.isReadWhole = false;
    /** What the framework sets for every test, and a test need not arrange. @type {Record<string, string>} */
    this.given = {};
    /** The `process` whose variables are replaced by now. @type {any} */
    this.owner = null;
  }

  /** Called before the framework loads, since it may keep the object. @param {any} process */
  watch(process) {
    const real = process.env;
    const isOurs = () => this.owner === process && !(this.guard.armed && this.guard.isFrameworkAtWork());
    /** The variables in which to look for a name. @param {string | symbol} name */
    const holder = (name, isUse = this.guard.armed) => {
      if (!isOurs()) return real;
      if (isUse && typeof name === "string") this.note(name);
      return this.values;
    };
    /** @type {ProxyHandler<object>} */
    const traps = {
      get: (_, name) => Reflect.get(holder(name), name),
      set: (_, name, value) => Reflect.set(holder(name, true), name, String(value)),
      has: (_, name) => Reflect.has(holder(name), name),
      defineProperty: (_, name, { value }) => Reflect.set(holder(name, true), name, String(value)),
      deleteProperty: (_, name) => Reflect.deleteProperty(holder(name, false), name),
      getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(holder(name, false), name),
      ownKeys: () => {
        if (!isOurs()) return Reflect.ownKeys(real);
        this.isReadWhole ||= this.guard.armed && this.guard.noteLook();
        return Reflect.ownKeys(this.values);
      },
    };
    process.env = new Proxy({}, traps);
  }

  /** @param {any} owner The test's `process`. @param {string[]} kept */
  takeOver(owner, kept) {
    if (owner !== process) this.watch(owner);
    this.given = Object.fromEntries(kept.filter((name) => name in owner.env).map((name) => [name, owner.env[name]]));
    this.owner = owner;
  }

  /** @param {Record<string, string>} values */
  begin(values) {
    this.values = { ...this.given, ...values };
    this.used.clear();
    this.isReadWhole = false;
  }

  /** @param {string} name */
  note(name) {
    if (!/^\w+$/.test(name) || name === "toJSON" || Object.hasOwn(this.given, name) || !this.guard.noteLook()) return;
    if (this.used.size < MAX_VARIABLES) this.used.add(name);
    else this.isReadWhole ||= !this.used.has(name);
  }
}

module.exports = { Environment };
