// The project's modules, as the framework loads them. In the probe's twin each ends with a call that says so.
"use strict";

const Module = /** @type {any} */ (require("node:module"));
const path = require("node:path");

/**
 * What is particular to one framework. Each has a file `host-*.cjs`.
 * @typedef {object} Host
 * @property {(file: string) => any} load Gives a module's exports, or a promise of them.
 * @property {(specifier: string) => any} require What a test's own `require` gives.
 * @property {(mocks: Mock[]) => Promise<void>} mock Called whenever all the project's modules are about to be loaded anew.
 * @property {(only?: string) => void} forget Has that module loaded anew, or else all but the libraries.
 * @property {() => Promise<boolean>} finishImports Gives an `import()` that is under way some time. Whether there may be one still.
 * @property {string[]} variables Those that the framework sets for every test.
 *
 * @typedef {object} Mock
 * @property {string} specifier As the source spells it.
 * @property {string} inTest As the test file does.
 * @property {string[]} names
 * @property {(actual: any) => any} over Gives the module's exports with stand-ins for those names.
 * @property {(actual: any) => Record<string, any>} standIns
 *
 * @typedef {object} TestFile What only the test file can do.
 * @property {any} global
 * @property {(specifier: string) => Promise<any>} import
 * @property {(specifier: string) => any} require
 * @property {any} mocker `jest` or `vi`.
 *
 * @typedef {{ mirror: string, source: string, framework: string, isEsm: boolean, isModule: boolean,
 *   mocks: { specifier: string, inTest: string, names: string[] }[] }} Settings
 */

class Modules {
  /**
   * @param {Settings} settings @param {TestFile} test
   * @param {(target: string, original: any) => any} standIn
   */
  constructor(settings, test, standIn) {
    this.settings = settings;
    /** The exports of each module, by its project path. @type {Map<string, any>} */
    this.exports = new Map();
    /** The modules that have run since the source was last loaded, each with its `module` if it is CommonJS. @type {Map<string, any>} */
    this.ran = new Map();
    /** The project's modules that were asked for and are not there, such as local settings. Each has its importer and specifier. @type {Map<string, string[]>} */
    this.absent = new Map();
    this.mocks = settings.mocks.map((mock) => withStandIns(mock, standIn));
    /** @type {Host} */
    this.host = require(`./host-${settings.framework}.cjs`).host(test, settings, this);
    test.global._aqe_ran = (/** @type {string} */ file, /** @type {any} */ module) => this.ran.set(file, module?.require && module);
    test.global._aqe_absent = (/** @type {string} */ importer, /** @type {string} */ specifier) => this.noteAbsent(this.whole(importer), specifier);
    this.noteFailures(Module, "_resolveFilename", (specifier, parent) => [parent?.filename ?? "", specifier]);
  }

  /** @param {boolean} isThorough whether the source's imports are loaded anew, too */
  async loadSource(isThorough) {
    const { host, settings } = this;
    const source = this.whole(settings.source);
    // Under every framework, Node's own `require` may have loaded some.
    const isStale = (/** @type {string} */ file) => (isThorough ? this.isProject(file) : file === source);
    for (const file of isThorough ? Object.keys(require.cache).filter(isStale) : [source]) delete require.cache[file];
    host.forget(isThorough ? undefined : source);
    this.ran.clear();
    if (isThorough) await host.mock(this.mocks);
    const [loaded] = await this.load(settings.source);
    this.exports.set(settings.source, settings.isEsm && !settings.isModule ? (loaded.default ?? loaded) : loaded);
  }

  /** Asks for the exports of those that have run, which runs nothing again. */
  async collectExports() {
    for (const [file, module] of [...this.ran].filter(([file]) => file !== this.settings.source)) {
      this.exports.set(file, module ? module.exports : (await this.load(file))[0]);
    }
    this.ran.clear();
  }

  /** In an array, as what CommonJS exports may be a promise that a test would not await. @param {string} file */
  async load(file) {
    const loaded = this.host.load(this.whole(file));
    return [this.settings.isEsm ? await loaded : loaded];
  }

  /**
   * Hears of each `require` that a resolver cannot serve.
   * @param {any} owner @param {string} name @param {(...passed: any[]) => string[]} importerAndSpecifier
   */
  noteFailures(owner, name, importerAndSpecifier) {
    owner[name] = new Proxy(owner[name], {
      apply: (resolve, self, passed) => {
        try {
          return Reflect.apply(resolve, self, passed);
        } catch (error) {
          const [importer, specifier] = importerAndSpecifier(...passed);
          if (this.isProject(importer) && specifier.startsWith(".")) this.noteAbsent(importer, specifier);
          throw error;
        }
      },
    });
  }

  /** @param {string} importer @param {string} specifier */
  noteAbsent(importer, specifier) {
    this.absent.set(path.relative(this.settings.mirror, path.resolve(path.dirname(importer), specifier)), [importer, specifier]);
  }

  /** @param {string} file */
  isProject(file) {
    return file.startsWith(this.settings.mirror + path.sep) && !file.includes("/node_modules/");
  }

  /** @param {string} file */
  whole(file) {
    return path.join(this.settings.mirror, file);
  }
}

/**
 * The same mock as `src/generate/script/mocks.rs` writes into a test.
 * @param {Settings["mocks"][number]} mock @param {(target: string, original: any) => any} standIn @returns {Mock}
 */
function withStandIns(mock, standIn) {
  const { specifier, inTest, names } = mock;
  /** @param {any} actual */
  const standIns = (actual) => {
    const original = (/** @type {string} */ name) => (name in actual ? actual[name] : name === "default" ? actual : actual.default?.[name]);
    return Object.fromEntries(names.map((name) => [name, standIn(`${specifier}#${name}`, original(name))]));
  };
  /** @param {any} actual */
  const over = (actual) => {
    const mocked = { ...actual, ...standIns(actual) };
    const whole = actual.default ?? actual;
    const isWholeReplaced = names.includes("default");
    if (actual.__esModule || isWholeReplaced) mocked.__esModule = true;
    // A library's functions may be reached through its default export, which may be a function itself.
    const base = typeof whole === "function" ? whole.bind() : {};
    if (!inTest.startsWith(".") && !isWholeReplaced) mocked.default = Object.assign(base, whole, standIns(actual));
    return typeof actual === "function" && !isWholeReplaced ? Object.assign(base, mocked) : mocked;
  };
  return { ...mock, standIns, over };
}

/**
 * Neither jest nor vitest can be asked to forget only some modules, and loading the libraries anew for each case would
 * take seconds. Both keep them in maps by path, so their own reset runs here with maps that show it only the stale keys.
 * @param {() => void} reset @param {string} [only]
 */
function resetPartly(reset, only) {
  const { clear, forEach } = Map.prototype;
  const isStale = (/** @type {unknown} */ key) => (only ? String(key).includes(only) : !String(key).includes("/node_modules/"));
  /** @type {Pick<Map<unknown, unknown>, "clear" | "forEach"> & ThisType<Map<unknown, unknown>>} */
  const partial = {
    clear() {
      forEach.call(this, (_, key) => isStale(key) && this.delete(key));
    },
    forEach(visit) {
      forEach.call(this, (value, key) => isStale(key) && visit(value, key, this));
    },
  };
  Object.assign(Map.prototype, partial);
  try {
    reset();
  } finally {
    Object.assign(Map.prototype, { clear, forEach });
  }
}

module.exports = { Modules, resetPartly };
