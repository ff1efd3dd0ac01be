// The probe: loads the module and serves cases, inside a test of the project's own framework.
"use strict";

const { Console } = require("node:console");
const { mkdtempSync, readdirSync, rmSync, writeFileSync } = require("node:fs");
const path = require("node:path");
const { PassThrough, Writable } = require("node:stream");
const { stripVTControlCharacters } = require("node:util");
const { Run } = require("./case.cjs");
const { Channel } = require("./channel.cjs");
const { Clock } = require("./clock.cjs");
const { Counters, hooks, state } = require("./counters.cjs");
const { Describer } = require("./describe.cjs");
const { pretendDate } = require("./machine.cjs");
const { Modules } = require("./modules.cjs");
const { Moves } = require("./moves.cjs");
const { ProcessState } = require("./process.cjs");
const { realm } = require("./realm.cjs");

// The site of a hint that `JSON.parse` was given a text.
const JSON_SITE = -1;
const STEPS_OF_LOADING = 1e6;

class Probe {
  /**
   * @param {any} settings @param {import("./guard.cjs").Guard} guard
   * @param {import("./environment.cjs").Environment} environment @param {import("./modules.cjs").TestFile} test
   */
  constructor(settings, guard, environment, test) {
    realm.global = test.global;
    this.settings = settings;
    this.guard = guard;
    this.environment = environment;
    this.channel = new Channel(settings.pipes);
    this.clock = new Clock();
    this.folder = mkdtempSync(path.join(settings.folder, "case-"));
    this.moves = guard.moves = new Moves(settings, this.folder);
    /** What the running case has put in place of the mocked imports. @type {Map<string, any>} */
    this.replacements = new Map();
    this.modules = new Modules(settings, test, (target, original) => this.standIn(target, original));
    /** @type {Describer} */
    this.describer = new Describer(settings, this.modules.exports);
    this.readsDate = this.leavesFilesPending = this.hasStrayError = false;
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
      // Under mocha, tsx has the same modules as the code.
      if (this.guard.isFrameworkAtWork()) return original(...passed);
      if (!this.replacements.has(target)) this.guard.refuse("process", target);
      return this.replacements.get(target)(...passed);
    };
    const callable = typeof original === "function" ? original : function () {};
    return new Proxy(callable, { apply: (_, __, passed) => call(passed), construct: (_, passed) => Object(call(passed)) });
  }

  install() {
    const { guard, settings } = this;
    const { global } = realm;
    Object.assign(global, hooks);
    // Nobody reads these stacks but the probe, so source maps would only cost time.
    process.setSourceMapsEnabled(false);
    for (const kind of [Error, global.Error]) Object.assign(kind, { stackTraceLimit: 30, prepareStackTrace: undefined });
    // The framework would keep all that is printed.
    const silent = new Console(new Writable({ write: (_, __, done) => done() }));
    Object.assign(global.console, Object.fromEntries(Object.entries(silent).filter(([, method]) => typeof method === "function")));
    Object.defineProperty(global.process, "stdin", { value: new PassThrough(), configurable: true });
    this.environment.takeOver(global.process, this.modules.host.variables);
    const { parse } = global.JSON;
    global.JSON.parse = (/** @type {string} */ text, /** @type {any} */ reviver) => (state.counters.hint(JSON_SITE, null, text), parse(text, reviver));
    for (const event of ["uncaughtException", "unhandledRejection"]) {
      process.removeAllListeners(event).on(event, () => (this.hasStrayError = true));
    }
    if (global.Intl !== Intl) pretendDate(global.Intl, settings.machine.now);
    guard.watchGlobals(true);
    this.clock.install(() => void (this.readsDate ||= guard.isLoading && guard.noteLook()));
    // The framework has started what it needs. From here on the sandbox kills at the first attempt.
    writeFileSync(settings.journal, "");
  }

  /** @param {Record<string, string>} variables */
  begin(variables) {
    this.environment.begin({ ...variables, HOME: this.folder });
    this.guard.folder = this.folder;
    process.chdir(this.folder);
    this.guard.reset();
    this.hasStrayError = false;
  }

  emptyFolder() {
    readdirSync(this.folder).forEach((name) => rmSync(path.join(this.folder, name), { recursive: true, force: true }));
  }

  /** What a test must arrange for that which has run since `begin`. */
  needs() {
    const { environment, guard, moves, settings } = this;
    return {
      looked: [...guard.looked],
      variables: [...environment.used].map((name) => [name, true]),
      whole_environment: environment.isReadWhole,
      used_folder: guard.usedFolder,
      moved_paths: [...moves.paths],
      moved_calls: [...moves.calls],
      reloaded: [...guard.lookers].map((file) => path.relative(settings.mirror, file)),
    };
  }

  /** Loads the module as a test's hook does, in its folder. @param {boolean} isThorough whether its imports are loaded anew, too */
  async load(isThorough) {
    state.counters = new Counters(-1, null, STEPS_OF_LOADING);
    this.begin({ NODE_ENV: "test", ...(isThorough ? {} : this.loadedEnvironment) });
    this.replacements.clear();
    this.clock.reset();
    this.clock.seed(this.settings.lane + 1);
    Object.assign(this.guard, { isLoading: true, armed: true });
    try {
      await this.modules.loadSource(isThorough);
      await this.modules.collectExports();
      this.leavesFilesPending = await this.guard.waitForFiles();
    } finally {
      Object.assign(this.guard, { isLoading: false, armed: false });
    }
    this.describer = new Describer(this.settings, this.modules.exports);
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

  /** What the first load has shown. */
  greeting() {
    const { environment, guard, modules } = this;
    const loaded = [...modules.exports.keys()];
    const absent = [...modules.absent].map(([file, [, specifier]]) => [file, specifier]);
    modules.absent.forEach(([importer]) => guard.lookers.add(importer));
    // Native code makes files unseen, so nobody knows which module it was.
    this.fillsFolder = this.moves.hasOtherFiles();
    if (this.fillsFolder) {
      guard.usedFolder = true;
      loaded.forEach((file) => guard.lookers.add(modules.whole(file)));
    }
    this.loadedEnvironment = { ...environment.values };
    if (!environment.used.has("NODE_ENV")) delete this.loadedEnvironment.NODE_ENV;
    const { main, isWhole } = this.describer;
    const needs = { ...this.needs(), used_clock: this.readsDate, pending_files: this.leavesFilesPending && guard.usedFolder };
    const facts = { main, is_whole: isWhole, needs, absent, loaded, copies: [...this.moves.copies], texts: this.describer.texts() };
    return { api: this.describer.api(), points: [...state.counters.points], facts };
  }

  async serve() {
    this.install();
    const { channel, guard } = this;
    try {
      await this.load(true);
      if (guard.attempts.length > 0) throw new Error("an attempt");
    } catch (error) {
      const [cause] = stripVTControlCharacters(String(error)).replaceAll(`${this.settings.mirror}/`, "").replace(/:\s*\n/, ": ").split("\n");
      return channel.reply({ failed: "import", cause, attempts: guard.attempts });
    }
    this.processState = new ProcessState();
    channel.reply(this.greeting());
    this.emptyFolder();
    for (const { cases, purpose } of channel.requests()) {
      for (const given of cases) channel.reply(await this.run(given, purpose));
    }
  }
}

module.exports = { Probe };
