// The probe: loads the module and serves cases. Requests and replies are lines of JSON.
"use strict";

const { mkdtempSync, readFileSync, readSync, writeSync } = require("node:fs");
const path = require("node:path");
const { Run } = require("./case.cjs");
const { Clock } = require("./clock.cjs");
const { Counters, hooks, state } = require("./counters.cjs");
const { Describer } = require("./describe.cjs");
const { Guard } = require("./guard.cjs");
const { Loader } = require("./loader.cjs");

// The site of a hint that `JSON.parse` was given a text.
const JSON_SITE = -1;
const { parse, stringify } = JSON;
const exit = process.exit.bind(process);

/** @param {any} message */
function reply(message) {
  let line = Buffer.from(`${stringify(message)}\n`);
  while (line.length > 0) line = line.subarray(writeSync(1, line));
}

function* requests() {
  const chunk = Buffer.alloc(1 << 16);
  let pending = Buffer.alloc(0);
  for (let length; (length = readSync(0, chunk)) > 0; ) {
    pending = Buffer.concat([pending, chunk.subarray(0, length)]);
    for (let end; (end = pending.indexOf("\n")) >= 0; pending = pending.subarray(end + 1)) yield parse(pending.toString("utf8", 0, end));
  }
}

class Probe {
  /** @param {any} settings */
  constructor(settings) {
    this.settings = settings;
    this.guard = new Guard(settings);
    this.clock = new Clock();
    this.folder = mkdtempSync(path.join(settings.folder, "case-"));
    /** What the running case has put in place of the mocked imports. @type {Map<string, any>} */
    this.replacements = new Map();
    this.loader = new Loader(settings, (target, original) => this.standIn(target, original));
    /** @type {Describer} */
    this.describer = new Describer(settings, this.loader);
    /** @type {Record<string, string>} */
    this.environment = { NODE_ENV: "test" };
    /** @type {Set<string>} */
    this.variables = new Set();
    this.hasStrayError = false;
  }

  /** @param {string} target @param {any} original */
  standIn(target, original) {
    /** @param {any[]} passed */
    const call = (passed) => {
      if (!this.replacements.has(target)) this.guard.refuse("process", target);
      return this.replacements.get(target)(...passed);
    };
    return new Proxy(original ?? function () {}, { apply: (_, __, passed) => call(passed), construct: (_, passed) => Object(call(passed)) });
  }

  install() {
    Object.assign(globalThis, hooks);
    Error.stackTraceLimit = 30;
    // Standard output carries the replies.
    Object.defineProperty(process, "stdout", { value: process.stderr });
    Object.defineProperty(process, "stdin", { value: new (require("node:stream").PassThrough)() });
    // Node reads its time zone once, here.
    new Date().getTimezoneOffset();
    process.env = new Proxy(this.environment, {
      get: (all, name) => (typeof name === "string" && this.guard.armed && this.noteVariable(name), Reflect.get(all, name)),
      set: (all, name, value) => (this.noteVariable(String(name)), Reflect.set(all, name, String(value))),
    });
    JSON.parse = (text, reviver) => (state.counters.hint(JSON_SITE, null, text), parse(text, reviver));
    for (const event of ["uncaughtException", "unhandledRejection"]) process.on(event, () => (this.hasStrayError = true));
    this.guard.install(true);
    this.clock.install();
  }

  /** @param {string} name */
  noteVariable(name) {
    if (/^\w+$/.test(name) && name !== "toJSON" && this.variables.size < 40) this.variables.add(name);
  }

  /** @param {boolean} isThorough whether what the module imports is loaded anew, too */
  async load(isThorough, mutant = -1) {
    if (isThorough) this.loader.loaded.clear();
    this.loader.loaded.delete(this.settings.source);
    state.counters = new Counters(mutant, null, 1e6);
    Object.assign(this.environment, { NODE_ENV: "test", HOME: path.join(this.settings.scratch, "home") });
    this.clock.seed(this.settings.lane + 1);
    Object.assign(this.guard, { folder: "", armed: true });
    try {
      await this.loader.import(this.settings.source);
    } finally {
      this.guard.armed = false;
    }
    this.describer = new Describer(this.settings, this.loader);
    this.clock.fixRandom();
  }

  /** @param {import("./case.cjs").Case} given @param {string} mode @param {boolean} isApart */
  async run(given, mode, isApart) {
    if (isApart || this.settings.reloads) await this.load(isApart);
    Object.keys(this.environment).forEach((name) => delete this.environment[name]);
    this.environment.HOME = this.guard.folder = this.folder;
    process.chdir(this.folder);
    this.guard.reset();
    this.replacements.clear();
    this.variables.clear();
    this.hasStrayError = false;
    return new Run(this, given, mode !== "explore").perform();
  }

  async serve() {
    this.install();
    try {
      await this.load(true);
      if (this.guard.attempts.length > 0) throw new Error("an attempt");
    } catch (error) {
      return reply({ failed: "import", cause: String(error).split("\n")[0], attempts: this.guard.attempts });
    }
    const { main, isWhole } = this.describer;
    reply({ api: this.describer.api(), points: [...state.counters.points], facts: { main, isWhole } });
    for (const { cases, mode, apart } of requests()) {
      for (const given of cases) reply(await this.run(given, mode, apart));
    }
  }
}

module.exports = { Probe };

// A failure ends the process, and aqe starts another for the next case.
if (require.main === module) new Probe(parse(readFileSync(process.argv[2], "utf8"))).serve().catch(console.error).finally(exit);
