// Fake time and randomness, which behave as the frameworks' own will in the test.
"use strict";

const { realm } = require("./realm.cjs");

const START = Date.UTC(2024, 0, 15, 12);

/** @typedef {{ due: number, period: number, run: () => void }} Timer */

class Clock {
  constructor() {
    this.now = START;
    this.used = false;
    this.usedRandom = false;
    /** @type {Map<object, Timer>} */
    this.timers = new Map();
  }

  reset() {
    Object.assign(this, new Clock());
  }

  /** @param {() => void} onRead hears of each look at the date */
  install(onRead) {
    const time = () => ((this.used = true), this.now);
    const date = () => (onRead(), time());
    /** @param {boolean} repeats */
    const start =
      (repeats) =>
      (/** @type {Function} */ callback, delay = 0, /** @type {any[]} */ ...passed) => {
        const handle = { ref: () => handle, unref: () => handle, hasRef: () => true };
        const wait = Math.max(Number(delay) || 0, 0);
        this.timers.set(handle, { due: time() + wait, period: repeats ? wait || 1 : 0, run: () => callback(...passed) });
        return handle;
      };
    const stop = (/** @type {object} */ handle) => void this.timers.delete(handle);
    const fakeDate = new Proxy(realm.global.Date, {
      apply: (real) => String(new real(date())),
      construct: (real, passed, kind) => Reflect.construct(real, passed.length ? passed : [date()], kind),
      get: (real, key) => (key === "now" ? date : Reflect.get(real, key)),
    });
    Object.assign(realm.global, { setTimeout: start(false), setInterval: start(true), clearTimeout: stop, clearInterval: stop, Date: fakeDate });
  }

  /** What a module draws as it loads must differ between the two probes, but not between two runs. @param {number} seed */
  seed(seed) {
    realm.global.Math.random = () => (seed = (seed * 48271 + 11) % 2147483647) / 2147483647;
  }

  fixRandom() {
    realm.global.Math.random = () => ((this.usedRandom = true), 0.5);
  }

  /** Runs the next timer, if it is due by then. */
  fire(limit = Infinity) {
    const [next] = [...this.timers].sort(([, a], [, b]) => a.due - b.due);
    if (!next || next[1].due > limit) return false;
    const [handle, timer] = next;
    this.now = timer.due;
    timer.due += timer.period;
    if (!timer.period) this.timers.delete(handle);
    timer.run();
    return true;
  }

  get repeats() {
    return [...this.timers.values()].some((timer) => timer.period > 0);
  }
}

module.exports = { Clock };
