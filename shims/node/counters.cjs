// The globals that instrumented code calls.
"use strict";

const MAX_STEPS = 20_000;
const MAX_HINTS = 120;
const HINTS_PER_SITE = 3;

/** Thrown when the code has run more statements than any test should. */
const ENDLESS = Object.freeze({ endless: true });

class Counters {
  /** @param {number} mutant @param {((value: any) => any) | null} describe */
  constructor(mutant = -1, describe = null, steps = MAX_STEPS) {
    this.mutant = mutant;
    this.describe = describe;
    this.stepsLeft = steps;
    this.last = -1;
    /** @type {Set<number>} */
    this.points = new Set();
    /** @type {Set<number>} */
    this.reached = new Set();
    /** @type {any[][]} */
    this.hints = [];
    /** @type {number[]} */
    this.logged = [];
    /** @type {any[]} */
    this.left = [];
  }

  /** @param {number} steps */
  spend(steps) {
    this.stepsLeft -= steps;
    if (this.stepsLeft < 0) throw ENDLESS;
  }

  /** @param {number} site @param {any} first @param {any} second */
  hint(site, first, second) {
    const times = this.logged[site + 1] ?? 0;
    // A switch compares one value with many.
    const most = this.left[site] === first && typeof second === "string" ? 4 * HINTS_PER_SITE : HINTS_PER_SITE;
    if (this.describe && times < most && this.hints.length < MAX_HINTS) {
      this.logged[site + 1] = times + 1;
      this.hints.push([site, this.describe(first), this.describe(second)]);
    }
  }
}

const state = { counters: new Counters(-1, null, Infinity) };

/** @type {Record<string, (id: number, value?: any) => any>} */
const hooks = {
  _aqe_s(point) {
    state.counters.points.add(point);
    state.counters.last = point;
    state.counters.spend(1);
  },
  _aqe_b: (point, value) => (state.counters.points.add(value ? point : point + 1), value),
  _aqe_n: (point, value) => (state.counters.points.add(value == null ? point + 1 : point), value),
  _aqe_l: (site, value) => (state.counters.left[site] = value),
  _aqe_r: (site, value) => (state.counters.hint(site, state.counters.left[site], value), value),
  _aqe_m: (mutant) => (state.counters.reached.add(mutant), mutant === state.counters.mutant),
};

/**
 * Does the probe's own work, which must not count as coverage.
 * @template T
 * @param {() => T} work
 */
function uncounted(work) {
  const counting = state.counters;
  state.counters = new Counters(counting.mutant);
  try {
    return work();
  } finally {
    state.counters = counting;
  }
}

module.exports = { Counters, ENDLESS, hooks, state, uncounted };
