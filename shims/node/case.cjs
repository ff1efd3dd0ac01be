// Runs one case, which aqe has rendered as JavaScript expressions, and reports what happened.
"use strict";

const fs = require("node:fs");
const { createRequire, isBuiltin, syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const { types } = require("node:util");
const { Counters, ENDLESS, state, uncounted } = require("./counters.cjs");
const doubles = require("./doubles.cjs");
const { makerOf } = require("./frames.cjs");
const { isBusy, patchPoint, turn } = require("./guard.cjs");
const { isA, isError, realm } = require("./realm.cjs");
const { OPAQUE, Snapshot, brief, classOf } = require("./values.cjs");

const MAX_YIELDS = 30;
const MAX_TIMERS = 100;
/** A promise that is still pending after this many turns with nothing to wait for will stay so. */
const IDLE_TURNS = 3;
const { lstatSync, lutimesSync, mkdirSync, readFileSync, readdirSync, symlinkSync, writeFileSync } = fs;

/**
 * @typedef {{ files: string[][], variables: string[][], patches: string[][], steps: string[], mutant: number }} Case
 * @typedef {import("./probe.cjs").Probe} Probe
 */

class Run {
  /** @param {Probe} probe @param {Case} given @param {string} mode */
  constructor(probe, given, mode) {
    this.probe = probe;
    this.given = given;
    this.isObserving = mode !== "explore";
    this.processState = mode === "confirm" ? probe.processState : null;
    this.processState?.restore();
    probe.modules.ran.clear();
    /** @type {any} */
    this.report = { steps: [] };
    /** @type {any[]} */
    this.results = [];
    /** @type {Map<number, any>} */
    this.held = new Map();
    /** @type {Map<string, any[]>} */
    this.before = new Map();
    /** @type {(() => void)[]} */
    this.undo = [];
    /** @type {string[]} */
    this.modes = [];
    /** @type {Record<string, any>} */
    this.files = {};
    const { root, scratch, privates } = probe.settings;
    this.snapshot = new Snapshot(probe.folder, [root, scratch], probe.describer.nameOf, privates);
  }

  /** @param {string} module @param {string} name */
  ref(module, name) {
    const { describer, modules, settings } = this.probe;
    return module === settings.source ? describer.exports[name] : (modules.exports.get(module) ?? modules.host.require(module))[name];
  }

  /** Called by a case's code for each value that a test could give a name. @param {number} position @param {any} value @param {boolean} isTracked */
  watch(position, value, isTracked) {
    this.held.set(position, value);
    this.snapshot.known.set(value, { same: position });
    if (isTracked) this.noteState(`value ${position}`, value);
    return value;
  }

  /** @param {number} milliseconds */
  wait(milliseconds) {
    const { clock } = this.probe;
    const end = clock.now + milliseconds;
    while (clock.fire(end)) state.counters.spend(100);
    Object.assign(clock, { now: end, used: true });
  }

  /** @param {string} subject @param {any} value */
  noteState(subject, value) {
    if (this.isObserving) this.before.set(subject, [value, uncounted(() => this.snapshot.of(value, 4, false))]);
  }

  /** @param {string} code */
  evaluate(code) {
    return new realm.global.Function("_aqe", "_doubles", "_results", `"use strict"; return (${code});`)(this, doubles, this.results);
  }

  async perform() {
    const { guard, clock, describer } = this.probe;
    state.counters = new Counters(this.given.mutant, this.isObserving ? null : (value) => brief(value, describer.nameOf));
    doubles.uses.length = 0;
    clock.reset();
    try {
      this.arrange();
      guard.armed = true;
      for (const [position, code] of this.given.steps.entries()) {
        const isLast = position === this.given.steps.length - 1;
        if (isLast) this.results.forEach((result, at) => this.noteState(`result ${at}`, result));
        const pending = this.settle(this.evaluate(code), isLast);
        // Without a promise to wait for, a test goes on before any other task does.
        const [result] = types.isPromise(pending) ? await pending : pending;
        this.report.steps.push({ modes: this.modes.splice(0), ...uncounted(() => this.offers(result)) });
        this.results.push(result);
        if (!isLast && isA(result, "Object")) this.snapshot.known.set(result, { result: position });
      }
    } catch (error) {
      this.report.error = uncounted(() => this.failure(error));
    }
    guard.armed = false;
    if (this.isObserving) uncounted(() => this.observe());
    return this.finish();
  }

  arrange() {
    const { environment, guard, modules, settings, replacements } = this.probe;
    for (const [file, kind, code] of this.given.files) {
      guard.usedFolder = true;
      mkdirSync(kind === "folder" ? file : path.dirname(file), { recursive: true });
      if (kind === "link") symlinkSync(this.evaluate(code), file);
      if (kind === "file") writeFileSync(file, this.evaluate(code));
    }
    // In a test the files are of that test's day.
    for (const [file] of this.given.files) {
      for (let made = file; made !== "."; made = path.dirname(made)) lutimesSync(made, settings.machine.now, settings.machine.now);
    }
    this.files = this.isObserving && guard.usedFolder ? this.readFiles() : {};
    for (const [name, code] of this.given.variables) environment.values[name] = String(this.evaluate(code));
    this.variables = { ...environment.values };
    const fromSource = createRequire(modules.whole(settings.source));
    const load = (/** @type {string} */ specifier) => modules.host.require(isBuiltin(specifier) ? specifier.replace("node:", "") : fromSource.resolve(specifier));
    for (const [target, code] of this.given.patches) {
      const value = this.evaluate(code);
      if (settings.replaced.includes(target)) {
        replacements.set(target, value);
        continue;
      }
      const [owner, key] = patchPoint(target, load);
      const original = Object.getOwnPropertyDescriptor(owner, key);
      Object.defineProperty(owner, key, { value, configurable: true, writable: true });
      this.undo.unshift(() => (original ? Object.defineProperty(owner, key, original) : delete owner[key]));
    }
    if (settings.syncsBuiltins && this.undo.length > 0) {
      syncBuiltinESMExports();
      this.undo.push(syncBuiltinESMExports);
    }
  }

  /**
   * Does with a result what a test would. The result comes in an array, so that nothing awaits it unasked.
   * @param {any} value @param {boolean} isLast @returns {any[] | Promise<any[]>}
   */
  settle(value, isLast) {
    const { clock } = this.probe;
    const isIterator = isLast && isA(value, "Object") && !doubles.spies.has(value) && !this.snapshot.known.has(value) && !doubles.insides.has(value) && value.next;
    if (types.isPromise(value)) return this.awaited(value, "await");
    if (isIterator && value[Symbol.asyncIterator]) return this.awaited(drained(value), "drain async");
    if (isIterator && value[Symbol.iterator]) {
      this.modes.push("drain");
      const items = [];
      for (const item of value) if (items.push(item) > MAX_YIELDS) throw ENDLESS;
      return [items];
    }
    if (isLast && clock.timers.size > 0 && !clock.repeats) {
      this.modes.push("timers");
      while (clock.fire()) state.counters.spend(20_000 / MAX_TIMERS);
    }
    return [value];
  }

  /** @param {Promise<any>} promise @param {string} mode */
  async awaited(promise, mode) {
    const { clock } = this.probe;
    let isSettled = false;
    this.modes.push(mode);
    const stop = () => (isSettled = true);
    promise.then(stop, stop);
    for (let idle = 0; !isSettled || (this.modes[0] === "timers" && clock.timers.size > 0); ) {
      await turn();
      if ((isSettled && this.modes[0] !== "timers") || isBusy()) continue;
      if (clock.timers.size > 0 && this.modes[0] !== "timers") this.modes.unshift("timers");
      if (clock.fire()) state.counters.spend(20_000 / MAX_TIMERS);
      else if (++idle === IDLE_TURNS && (await this.probe.modules.host.finishImports())) idle = 0;
      else if (idle > IDLE_TURNS && !isSettled) throw ENDLESS;
    }
    return [await promise];
  }

  /** @param {any} value */
  offers(value) {
    const { describer } = this.probe;
    if (typeof value === "string" && value.length >= 8 && value.length <= 150) return { text: brief(value, describer.nameOf) };
    if (!isA(value, "Object") || doubles.spies.has(value) || this.snapshot.known.get(value)?.same !== undefined || Array.isArray(value)) return {};
    if (typeof value === "function") {
      const call = describer.function("", value, "function");
      return call.is_here ? { call: { ...call, name: [call.name[0], `returned@${call.line}`] } } : {};
    }
    const kind = classOf(value, describer.nameOf);
    const isShown = (/** @type {string} */ name) => !this.probe.settings.privates.includes(name) && /^[a-z$][\w$]*$/i.test(name);
    const fields = Object.keys(value).filter(isShown).slice(0, 16);
    const isOurs = kind[0] === this.probe.settings.source;
    // What an exported class inherits is known already; what its constructor assigns is not.
    const methods = describer.members(isOurs ? kind[1] : "returned", value, "method", isOurs ? Object.getPrototypeOf(value) : undefined);
    return isOurs ? { class: kind, methods, fields: fields.map((name) => [name, brief(value[name], describer.nameOf, 1)]) } : { methods };
  }

  /** @param {any} error */
  failure(error) {
    const { guard, describer, settings } = this.probe;
    const thrower = isError(error) ? makerOf(error) : "";
    let origin = guard.isProject(thrower) && !isEngineError(error) ? "deliberate" : "accident";
    if (doubles.thrown.has(error)) origin = "mock";
    if (error === ENDLESS) Object.assign(state.counters, { stepsLeft: -1 });
    const message = isError(error) && typeof error.message === "string" ? this.snapshot.text(error.message) : OPAQUE;
    return { class: classOf(error, describer.nameOf), message, origin, is_in_file: thrower.endsWith(settings.source), modes: this.modes };
  }

  observe() {
    const { report, snapshot, probe } = this;
    const states = () => [...this.before].map(([subject, [value]]) => [subject, snapshot.of(value, 4, false)]);
    report.changes = states().map(([subject, after]) => [subject, this.before.get(subject)?.[1], after]);
    report.calls = this.mocks().map(([position, calls]) => [position, calls.slice(0, 6).map((passed) => [passed.map((argument) => snapshot.of(argument, 3)), []])]);
    const { values } = probe.environment;
    const names = new Set([...Object.keys(this.variables ?? {}), ...Object.keys(values)]);
    const changed = [...names].filter((name) => this.variables && this.variables[name] !== values[name]);
    report.environment = changed.map((name) => [name, snapshot.of(values[name])]);
    if (probe.guard.usedFolder) {
      const after = this.readFiles();
      report.files = Object.keys({ ...this.files, ...after }).sort().map((file) => [file, this.files[file] ?? null, after[file] ?? null]);
    }
    report.counts = this.mocks().map(([position, calls]) => [position, calls.length]);
    snapshot.readsGetters = true;
    if (!report.error) report.result = snapshot.of(this.results.at(-1));
    report.states = states();
  }

  /** @returns {[number, any[][]][]} */
  mocks() {
    return [...this.held].flatMap(([position, value]) => (doubles.recorded.has(value) ? [[position, doubles.recorded.get(value) ?? []]] : []));
  }

  /** Each file's text, and `true` for each folder. */
  readFiles(folder = "", depth = 4) {
    /** @type {Record<string, any>} */
    const found = {};
    for (const name of depth ? readdirSync(path.join(this.probe.folder, folder)).slice(0, 12) : []) {
      const [file, whole] = [path.join(folder, name), path.join(this.probe.folder, folder, name)];
      const kind = lstatSync(whole);
      if (kind.isDirectory()) Object.assign(found, { [file]: true }, this.readFiles(file, depth - 1));
      else if (kind.isFile() || fs.existsSync(whole)) found[file] = kind.isFile() && kind.size < 4000 ? this.snapshot.text(readFileSync(whole, "utf8")) : OPAQUE;
    }
    return found;
  }

  /** Waits for what the case has left running: a framework would blame the test for its errors. */
  async finish() {
    const { guard, clock, modules, folder } = this.probe;
    const { points, reached, last, hints } = state.counters;
    const seen = { points: [...points], reached: [...reached], last, hints: [...hints], uses: [...doubles.uses] };
    guard.armed = true;
    const isLate = await guard.waitForFiles();
    guard.armed = false;
    this.undo.forEach((undo) => undo());
    // Native code uses the folder unseen.
    guard.usedFolder ||= this.isObserving && readdirSync(folder).length > 0;
    if (guard.usedFolder) this.probe.emptyFolder();
    const needs = this.probe.needs();
    // A module that a function loads keeps what it has seen, and another test may have loaded it before.
    if (guard.usedFolder || needs.variables.length > 0) needs.reloaded.push(...modules.ran.keys());
    return {
      counts: this.mocks().map(([position, calls]) => [position, calls.length]),
      ...this.report,
      ...seen,
      endless: state.counters.stepsLeft < 0 || this.probe.hasStrayError,
      attempts: guard.attempts,
      ...needs,
      // Files that were still being written are nothing to assert.
      ...(isLate && { files: [], pending_files: true }),
      process_state: this.processState?.restore() ?? [],
      used_clock: clock.used,
      used_random: clock.usedRandom,
    };
  }
}

/** V8's own complaints about a wrong value, which no `throw` of the project made. @param {Error} error */
function isEngineError(error) {
  const wording = /^Cannot (read|set|destructure|convert|create|assign|use|access|mix|define|delete) |is not (a function|iterable|defined|a constructor|async iterable)|^Invalid (array|time|count)|^Maximum call|^Class constructor|^Spread syntax|^Right-hand side|^Reduce of empty|^Iterator |trap /;
  return /^(Type|Range|Reference)Error$/.test(error.name) && wording.test(error.message);
}

/** @param {AsyncIterable<any>} items */
async function drained(items) {
  const all = [];
  for await (const item of items) if (all.push(item) > MAX_YIELDS) throw ENDLESS;
  return all;
}

module.exports = { Run };
