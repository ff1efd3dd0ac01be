// Stand-ins that a case's code builds: quick mocks, and objects that report how they are used.
"use strict";

const { state } = require("./counters.cjs");
const { isError, realm } = require("./realm.cjs");

const MAX_USES = 200;
const MAX_SPY_DEPTH = 6;
const ASKED_OF_ANYTHING = /^(then|toJSON|constructor|nodeType|inspect|__.*|\d+)$/;

/** @typedef {(string | number)[]} Path A slot's id followed by the steps taken from it. */

/** @type {Path[]} */
const uses = [];
/** @type {WeakMap<object, Path>} */
const spies = new WeakMap();
/** @type {WeakMap<object, any[][]>} */
const recorded = new WeakMap();
/** The errors that mocks have thrown. */
const thrown = new WeakSet();
/** @type {WeakMap<object, object>} */
const insides = new WeakMap();

class Reply {
  /** @param {"raise" | "callBack"} kind @param {any} value */
  constructor(kind, value) {
    this.kind = kind;
    this.value = value;
  }
}

/** @param {Path} path @param {string} step */
function note(path, step) {
  const longer = [...path, step];
  if (uses.length < MAX_USES && longer.length <= MAX_SPY_DEPTH) uses.push(longer);
  return longer;
}

/** @param {any[]} replies @param {boolean} isAsync */
function mock(replies, isAsync) {
  /** @type {any[][]} */
  const calls = [];
  /** @param {any[]} passed */
  const answer = (passed) => {
    state.counters.spend(50);
    const reply = replies[Math.min(calls.push(passed), replies.length) - 1];
    const callback = passed.findLast((argument) => typeof argument === "function");
    if (callback && spies.has(reply)) note(spies.get(reply) ?? [], "!callback");
    if (!(reply instanceof Reply)) return reply;
    if (reply.kind === "callBack") return void callback(...reply.value);
    thrown.add(reply.value);
    throw reply.value;
  };
  const recorder = function (/** @type {any[]} */ ...passed) {
    return isAsync ? new realm.global.Promise((/** @type {Function} */ resolve) => resolve(answer(passed))) : answer(passed);
  };
  Object.setPrototypeOf(recorder, realm.global.Function.prototype);
  recorded.set(recorder, calls);
  return recorder;
}

/** An object that reports the properties that it lacks. @param {number} id @param {object} inside */
function fake(id, inside) {
  if (!state.counters.describe) return inside;
  const noteMissing = (/** @type {string | symbol} */ key) => {
    if (typeof key === "string" && !(key in inside) && !ASKED_OF_ANYTHING.test(key)) note([id], `.${key}`);
  };
  const made = new Proxy(inside, {
    get: (target, key) => (noteMissing(key), Reflect.get(target, key)),
    has: (target, key) => (noteMissing(key), key in target),
    ownKeys: (target) => (note([id], "!mapping"), Reflect.ownKeys(target)),
  });
  insides.set(made, inside);
  return made;
}

/** Goes along with anything, and reports what that was. @param {Path} path @returns {any} */
function spy(path) {
  const made = new Proxy(function () {}, {
    get(_, key) {
      if (key === Symbol.toPrimitive) {
        return (/** @type {string} */ hint) => (note(path, hint === "string" ? "!shown" : "!number"), hint === "string" ? "text" : 1);
      }
      if (key === Symbol.iterator) return () => [spy(note(path, "[]"))].values();
      if (key === "then") note(path, "!awaited");
      if (key === "length") return (note(path, "!sized"), 1);
      if (typeof key === "symbol" || key === "then") return undefined;
      const next = spy(note(path, /^\d+$/.test(key) ? "[]" : `.${key}`));
      // The callbacks of array methods show what the items are used for.
      const isVisit = /^(map|forEach|filter|find|some|every|flatMap)$/.test(key);
      return isVisit ? (/** @type {Function} */ visit) => (visit(spy(note(path, "[]")), 0), made) : next;
    },
    has: (_, key) => (typeof key === "string" && note(path, `.${key}`), true),
    set: () => true,
    apply: () => spy(note(path, "()")),
    construct: () => spy(note(path, "()")),
    ownKeys: (target) => (note(path, "!mapping"), Reflect.ownKeys(target)),
  });
  spies.set(made, path);
  return made;
}

/** @param {any} error */
function raise(error) {
  if (!isError(error)) throw new TypeError("only an error is thrown");
  return new Reply("raise", error);
}

const callBack = (/** @type {any[]} */ passed) => new Reply("callBack", passed);

module.exports = { callBack, fake, insides, mock, raise, recorded, spies, spy, thrown, uses };
