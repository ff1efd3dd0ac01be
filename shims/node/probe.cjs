// The probe: loads the module and serves cases. Requests and replies are lines of JSON.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { Run } = require("./case.cjs");
const { Clock } = require("./clock.cjs");
const { Counters, hooks, state } = require("./counters.cjs");
const { Describer } = require("./describe.cjs");
const { Guard } = require("./guard.cjs");
const { Loader } = require("./loader.cjs");
const { pretend } = require("./machine.cjs");
const { Moves } = require("./moves.cjs");
const { ProcessState } = require("./process.cjs");

const { mkdtempSync, readFileSync, readSync, readdirSync, rmSync, writeSync } = fs;
// The site of a hint that `JSON.parse` was given a text.
const JSON_SITE = -1;
// `src/generate/probe/protocol.rs` has the messages.
const REPLY_MARK = "\x1e";
const { parse, stringify } = JSON;
const exit = process.exit.bind(process);

/** @param {any} message */
function reply(message) {
  let line = Buffer.from(`${REPLY_MARK}${stringify(message)}\n`);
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
    this.moves = this.guard.moves = new Moves(settings, this.folder);
    /** What the running case has put in place of the mocked imports. @type {Map<string, any>} */
    this.replacements = new Map();
    this.loader = new Loader(settings, (target, original) => this.standIn(target, original));
    /** @type {Describer} */
    this.describer = new Describer(settings, this.loader);
    /** @type {Record<string, string>} */
    this.environment = { NODE_ENV: "test" };
    /** @type {Set<string>} */
    this.variables = new Set();
    this.readsAllVariables = this.readsDate = this.leavesFilesPending = this.hasStrayError = false;
    /** The variables as loading leaves them. @type {Record<string, string>} */
    this.loadedEnvironment = {};
    /** Whether loading makes files, which each case must then find. */
    this.fillsFolder = false;
    /** As the first load leaves it. @type {ProcessState | null} */
    this.processState = null;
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
      has: (all, name) => (this.guard.armed && this.noteVariable(String(name)), Reflect.has(all, name)),
      ownKeys: (all) => ((this.readsAllVariables ||= this.guard.armed && this.guard.noteLook()), Reflect.ownKeys(all)),
    });
    JSON.parse = (text, reviver) => (state.counters.hint(JSON_SITE, null, text), parse(text, reviver));
    for (const event of ["uncaughtException", "unhandledRejection"]) process.on(event, () => (this.hasStrayError = true));
    pretend(this.settings.machine);
    this.maskSecretFiles();
    this.guard.install(true);
    this.clock.install(() => void (this.readsDate ||= this.guard.isLoading && this.guard.noteLook()));
  }

  maskSecretFiles() {
    const { root, secrets } = this.settings;
    const files = secrets.files.flatMap((/** @type {string} */ file) => [path.join(root, file), path.join(this.folder, file)]);
    if (files.length === 0) return;
    Reflect.set(fs, "readFileSync", (/** @type {any} */ file, /** @type {any} */ options) => {
      const content = readFileSync(file, options);
      if (typeof file === "number" || !files.includes(this.guard.resolved(file))) return content;
      const masked = secrets.swaps.reduce((/** @type {string} */ text, /** @type {string[]} */ swap) => text.replaceAll(swap[0], swap[1]), String(content));
      return typeof content === "string" ? masked : Buffer.from(masked);
    });
  }

  /** @param {string} name */
  noteVariable(name) {
    if (!/^\w+$/.test(name) || name === "toJSON" || !this.guard.noteLook()) return;
    if (this.variables.size < 40) this.variables.add(name);
    else this.readsAllVariables ||= !this.variables.has(name);
  }

  /** @param {Record<string, string>} environment */
  begin(environment) {
    Object.keys(this.environment).forEach((name) => delete this.environment[name]);
    Object.assign(this.environment, environment);
    this.environment.HOME = this.guard.folder = this.folder;
    process.chdir(this.folder);
    this.guard.reset();
    this.variables.clear();
    this.readsAllVariables = this.hasStrayError = false;
  }

  emptyFolder() {
    readdirSync(this.folder).forEach((name) => rmSync(path.join(this.folder, name), { recursive: true, force: true }));
  }

  /** What a test must arrange for that which has run since `begin`. */
  needs() {
    const { guard, moves, settings } = this;
    return {
      looked: [...guard.looked],
      variables: [...this.variables].map((name) => [name, true]),
      whole_environment: this.readsAllVariables,
      used_folder: guard.usedFolder,
      moved_paths: [...moves.paths],
      moved_calls: [...moves.calls],
      reloaded: [...guard.lookers].map((file) => path.relative(settings.root, file)),
    };
  }

  /** Loads the module as a test's hook does, in its folder. @param {boolean} isThorough whether its imports are loaded anew, too */
  async load(isThorough, mutant = -1) {
    if (isThorough) this.loader.loaded.clear();
    this.loader.loaded.delete(this.settings.source);
    state.counters = new Counters(mutant, null, 1e6);
    this.begin({ NODE_ENV: "test", ...(isThorough ? {} : this.loadedEnvironment) });
    this.clock.reset();
    this.clock.seed(this.settings.lane + 1);
    Object.assign(this.guard, { isLoading: true, armed: true });
    try {
      await this.loader.import(this.settings.source);
      this.leavesFilesPending = await this.guard.waitForFiles();
    } finally {
      Object.assign(this.guard, { isLoading: false, armed: false });
    }
    this.describer = new Describer(this.settings, this.loader);
    this.clock.fixRandom();
  }

  /** @param {import("./case.cjs").Case} given @param {string} purpose */
  async run(given, purpose) {
    const isApart = purpose === "confirm";
    const hasCopies = this.moves.copies.size > 0;
    this.moves.layCopies();
    if (isApart || this.fillsFolder || hasCopies || this.settings.reloads) await this.load(isApart || this.fillsFolder);
    this.begin(this.loadedEnvironment);
    this.guard.usedFolder = this.fillsFolder || hasCopies;
    this.replacements.clear();
    return new Run(this, given, purpose).perform();
  }

  async serve() {
    this.install();
    const { guard } = this;
    try {
      await this.load(true);
      if (guard.attempts.length > 0) throw new Error("an attempt");
    } catch (error) {
      return reply({ failed: "import", cause: String(error).split("\n")[0], attempts: guard.attempts });
    }
    this.processState = new ProcessState();
    const absent = [...this.loader.absent].map(([file, [, specifier]]) => [file, specifier]);
    this.loader.absent.forEach(([importer]) => guard.lookers.add(path.join(this.settings.root, importer)));
    // Native code makes files unseen, so nobody knows which module it was.
    this.fillsFolder = this.moves.hasOtherFiles();
    if (this.fillsFolder) {
      guard.usedFolder = true;
      this.loader.loaded.forEach((_, file) => guard.lookers.add(path.join(this.settings.root, file)));
    }
    this.loadedEnvironment = { ...this.environment };
    if (!this.variables.has("NODE_ENV")) delete this.loadedEnvironment.NODE_ENV;
    const { main, isWhole } = this.describer;
    const needs = { ...this.needs(), used_clock: this.readsDate, pending_files: this.leavesFilesPending && guard.usedFolder };
    const facts = { main, is_whole: isWhole, needs, absent, copies: [...this.moves.copies], texts: this.describer.texts() };
    reply({ api: this.describer.api(), points: [...state.counters.points], facts });
    this.emptyFolder();
    for (const { cases, purpose } of requests()) {
      for (const given of cases) reply(await this.run(given, purpose));
    }
  }
}

module.exports = { Probe };

// A failure ends the process, and aqe starts another for the next case.
if (require.main === module) new Probe(parse(readFileSync(process.argv[2], "utf8"))).serve().catch(console.error).finally(exit);
