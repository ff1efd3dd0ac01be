// What a loaded module offers: functions, classes and their types. See `src/generate/api.rs`.
"use strict";

const { builtIn, isA, isPlain } = require("./realm.cjs");

const BUILT_IN = ["Object", "Array", "Map", "Set", "Date", "RegExp", "URL", "Promise", "Buffer", "Uint8Array"];
const ERRORS = ["Error", "TypeError", "RangeError", "SyntaxError", "AggregateError"];
const sourceOf = (/** @type {Function} */ callable) => Function.prototype.toString.call(callable);
const isClass = (/** @type {Function} */ callable) =>
  /^class\b|^function \w+\([^{]*\{[^{}]*_classCallCheck/.test(sourceOf(callable)) || Object.getOwnPropertyNames(callable.prototype ?? {}).length > 1;

/** @param {any} object @param {number} depth @returns {string[][]} */
function textsIn(object, depth) {
  const entries = depth > 0 && isA(object, "Object") && isPlain(object) ? Object.entries(object) : [];
  return entries.flatMap(([name, value]) => {
    if (!/^[a-z$_][\w$]*$/i.test(name) || name === "default") return [];
    return typeof value === "string" ? [[name, value]] : textsIn(value, depth - 1).map(([inner, text]) => [`${name}.${inner}`, text]);
  });
}

class Describer {
  /**
   * @param {{ source: string, isModule: boolean, signatures: Record<string, any>, privates: string[], abstracts: Record<string, Record<string, string>[]> }} settings
   * @param {Map<string, any>} modules The exports of each.
   */
  constructor(settings, modules) {
    this.settings = settings;
    const exported = modules.get(settings.source);
    const isWhole = typeof exported === "function" || (!settings.isModule && !isPlain(exported ?? {}));
    const main = isWhole ? exported : exported?.default;
    const stem = settings.source.replace(/(\/index)?\.\w+$/, "").replace(/^.*\//, "").replace(/\W+(\w?)/g, (_, letter) => letter.toUpperCase());
    const isNamed = typeof main === "function" && /^[a-z$_][\w$]*$/i.test(main.name) && !/^(_?default|__vite.*|exports|\w+_default|default_\d+)$/.test(main.name);
    /** @type {Record<string, any>} */
    this.exports = Object.fromEntries(Object.entries(exported ?? {}).filter(([name]) => /^[a-z$_][\w$]*$/i.test(name) && !/^(default|__esModule)$/.test(name)));
    /** The name that tests give to the default or whole export. */
    this.main = main === undefined || Object.values(this.exports).includes(main) ? "" : isNamed ? main.name : stem.replace(/^(?=\d|$)/, "subject");
    this.main += this.main in this.exports ? "Default" : "";
    this.isWhole = isWhole;
    if (this.main) this.exports[this.main] = main;
    /** @type {Map<any, string[]>} */
    this.names = new Map([...BUILT_IN, ...ERRORS].flatMap((name) => builtIn(name).map((kind) => [kind, ["globalThis", name]])));
    /** @type {[string, Record<string, any>][]} */
    this.modules = [...modules].map(([file, exports]) => [file, file === settings.source ? this.exports : { ...exports }]);
    for (const [file, exports] of this.modules) {
      for (const [name, value] of Object.entries(exports)) {
        const isKnown = this.names.has(value) && file !== settings.source;
        if (typeof value === "function" && name !== "default" && !isKnown) this.names.set(value, [file, name]);
      }
    }
    /** @type {import("./values.cjs").Namer} */
    this.nameOf = (value) => this.names.get(value);
  }

  /** Each exported text with its name, by which a test can refer to a secret. */
  texts() {
    return this.modules.flatMap(([file, exports]) => textsIn(exports, 3).map(([name, text]) => [[file, name], text]));
  }

  api() {
    /** @type {any[]} */
    const functions = [];
    const classes = [];
    for (const [name, value] of Object.entries(this.exports)) {
      if (typeof value === "function" && isClass(value)) {
        classes.push(this.ofClass(name, value));
        functions.push(...this.members(name, value, "function"));
      } else if (typeof value === "function") {
        functions.push(this.function(name, value, "function"));
      } else if (typeof value === "object" && value && !Object.values(this.exports).includes(value.constructor)) {
        functions.push(...this.members(name, value, "function").filter((member) => member.kind === "function"));
      }
    }
    const wait = { name: ["", "wait"], params: [{ name: "milliseconds", type: { union: [10, 1000, 3_600_000].map((literal) => ({ literal })) } }] };
    const names = [...Object.keys(this.exports).filter((name) => name !== this.main)];
    return { functions: functions.filter((found) => found.is_here), classes, names, wait };
  }

  /** @param {string} name @param {any} kind */
  ofClass(name, kind) {
    const bases = [];
    for (let base = Object.getPrototypeOf(kind); base; base = Object.getPrototypeOf(base)) bases.push(this.nameOf(base));
    const methods = this.members(name, kind.prototype, "method");
    let maker = kind;
    while (!this.constructorCode(maker) && Object.getPrototypeOf(maker).prototype) maker = Object.getPrototypeOf(maker);
    const constructor = this.signed(name, this.constructorCode(maker), "constructor");
    const stubs = Object.hasOwn(this.settings.abstracts, kind.name) ? this.settings.abstracts[kind.name] : undefined;
    return {
      name: [this.settings.source, name],
      bases: bases.filter(Boolean),
      constructor: constructor.is_hidden ? null : constructor,
      methods,
      attributes: methods.map((method) => [method.name[1].split(".").pop(), "any"]),
      abstract: stubs ? ["constructor", ...stubs.map((stub) => stub.name)] : [],
      stubs: stubs?.map((stub) => stub.typed) ?? [],
      is_here: true,
      is_ours: true,
    };
  }

  /** The subclass that a test defines for an abstract class. @param {string} helper */
  concrete(helper) {
    const letters = (/** @type {string} */ text) => text.toLowerCase().replace(/[^a-z\d]/g, "");
    const name = Object.keys(this.exports).find((known) => letters(`Concrete${known}`) === letters(helper) && typeof this.exports[known] === "function") ?? "";
    const members = this.settings.abstracts[this.exports[name].name].map((stub) => stub.plain).join("\n");
    return new Function("Base", `return class extends Base { ${members} }`)(this.exports[name]);
  }

  /** @param {Function} kind */
  constructorCode(kind) {
    const code = sourceOf(kind);
    return code.startsWith("class") ? (/^\s*constructor\s*\(.*/ms.exec(code) ?? /\bconstructor\s*\(.*/s.exec(code) ?? [""])[0] : code;
  }

  /** The functions of the file that an object has or inherits. @param {string} owner @param {any} object @param {string} kind @param {any} [top] */
  members(owner, object, kind, top) {
    const ends = [top, ...[...builtIn("Object"), ...builtIn("Function")].map((base) => base.prototype)];
    /** @type {Map<string, any>} */
    const found = new Map();
    for (let holder = object; holder && !ends.includes(holder); holder = Object.getPrototypeOf(holder)) {
      for (const key of Reflect.ownKeys(holder)) {
        const name = key === Symbol.iterator ? "[Symbol.iterator]" : key;
        if (typeof name !== "string" || !/^([a-z$_][\w$]*|\[.*)$/i.test(name) || name === "constructor" || this.settings.privates.includes(name)) continue;
        const { value, get, set } = Object.getOwnPropertyDescriptor(holder, key) ?? {};
        for (const [role, callable] of [[kind, value], ["getter", get], ["setter", set]]) {
          const isFit = typeof callable === "function" && !isClass(callable) && (kind === "method" || role === kind);
          if (isFit && !found.has(role + name)) found.set(role + name, this.function(`${owner}.${name}`, callable, role));
        }
      }
    }
    return [...found.values()].filter((member) => member.is_here);
  }

  /** @param {string} name @param {Function} callable @param {string} kind */
  function(name, callable, kind) {
    return this.signed(name, sourceOf(callable), kind);
  }

  /** A function's first counter tells which of the file's signatures is its own. @param {string} name @param {string} code @param {string} kind */
  signed(name, code, kind) {
    // esbuild writes 1000 as 1e3.
    const [, point] = /_aqe_s\(([\de]+)\)/.exec(code) ?? [];
    const own = this.settings.signatures[point ? Number(point) : ""];
    const passesAllOn = !own || own.params.every((/** @type {any} */ param) => param.kind === "rest");
    const signature = (passesAllOn && this.wrappedSignature(name, code)) || own;
    /** @type {(key: string, it: any) => any} */
    const located = (_, part) => {
      if (!Array.isArray(part?.class) || part.class[0] !== "") return part;
      return typeof this.exports[part.class[1]] === "function" ? { class: [this.settings.source, part.class[1]] } : "any";
    };
    return { ...JSON.parse(JSON.stringify(signature ?? {}), located), name: [this.settings.source, name], kind, is_here: Boolean(signature) };
  }

  /** Babel and decorators put a function that only calls another in the place of the one that was written. @param {string} name @param {string} code */
  wrappedSignature(name, code) {
    const named = Object.values(this.settings.signatures).filter((signature) => signature.name === name.split(".").pop());
    return /\.(apply|call)\(/.test(code) && named.length === 1 ? named[0] : undefined;
  }
}

module.exports = { Describer };
