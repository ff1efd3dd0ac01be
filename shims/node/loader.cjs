// Loads the project's modules from the code that aqe has compiled. Libraries are left to Node.
"use strict";

const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");

const RUNNER = ["import", "dynamic_import", "exports", "exportAll", "import_meta"].map((name) => `__vite_ssr_${name}__`);

/** @typedef {{ code: string, isModule: boolean, imports: Record<string, string> }} Compiled */

class Loader {
  /**
   * @param {{ root: string, source: string, hidden: string[], modules: Record<string, Compiled>, replaced: string[], freezesImports: boolean }} settings
   * @param {(target: string, original: any) => any} replace gives what the source sees in place of a mocked import
   */
  constructor(settings, replace) {
    this.settings = settings;
    this.replace = replace;
    /** @type {Map<string, { exports: any }>} */
    this.loaded = new Map();
    /** @type {Map<string, Function>} */
    this.functions = new Map();
    /** The project's modules that were asked for and are not there, such as local settings. Each has its importer and specifier. @type {Map<string, string[]>} */
    this.absent = new Map();
  }

  /** @param {string} file @returns {Promise<any>} */
  async import(file) {
    if (this.loaded.has(file) || !this.settings.modules[file].isModule) return this.require(file);
    const exports = {};
    this.loaded.set(file, { exports });
    const load = async (/** @type {string} */ specifier) => this.seenBy(file, specifier, await this.namespace(file, specifier));
    const exportAll = (/** @type {any} */ other) => {
      for (const name of Object.keys(other).filter((it) => it !== "default" && !(it in exports))) {
        Object.defineProperty(exports, name, { enumerable: true, configurable: true, get: () => other[name] });
      }
    };
    const [filename, dirname] = [this.whole(file), path.dirname(this.whole(file))];
    const meta = { url: pathToFileURL(filename).href, filename, dirname, env: process.env };
    await this.run(file, { exports: {} })(load, load, exports, exportAll, meta);
    return exports;
  }

  /** @param {string} file */
  require(file) {
    if (!this.loaded.has(file)) {
      if (this.settings.modules[file].isModule) throw new Error(`${file} is an ES module, and is required`);
      const module = { exports: {} };
      this.loaded.set(file, module);
      this.run(file, module);
    }
    return this.loaded.get(file)?.exports;
  }

  /** What `require(specifier)` gives in a file. @param {string} file @param {string} specifier */
  required(file, specifier) {
    const found = this.settings.modules[file].imports[specifier];
    if (found === undefined && specifier.startsWith(".") && !this.exists(file, specifier)) {
      this.absent.set(path.join(path.dirname(file), specifier), [file, specifier]);
      throw Object.assign(new Error(`Cannot find module '${specifier}'`), { code: "MODULE_NOT_FOUND" });
    }
    return found in this.settings.modules ? this.require(found) : createRequire(this.whole(file))(specifier);
  }

  /** @param {string} file @param {string} specifier */
  exists(file, specifier) {
    try {
      const found = createRequire(this.whole(file)).resolve(specifier);
      return !this.settings.hidden.some((hidden) => `${found}/`.startsWith(`${hidden}/`));
    } catch {
      return false;
    }
  }

  /** @param {string} file @param {string} specifier */
  async namespace(file, specifier) {
    const found = this.settings.modules[file].imports[specifier] ?? specifier;
    if (this.settings.modules[found]?.isModule) return this.import(found);
    if (/\.(css|scss|svg|png)$/.test(specifier)) return { default: {} };
    const isNative = path.isAbsolute(found) && !found.endsWith(".json");
    const loaded = isNative ? await import(pathToFileURL(found).href) : { default: this.required(file, specifier) };
    const { default: whole } = loaded;
    // Names are looked up at each use, so that a spy on the module is seen.
    const frozen = this.settings.freezesImports ? { ...whole } : whole;
    const read = (/** @type {any} */ _, /** @type {string} */ name) => {
      return name === "default" && whole?.__esModule ? whole.default : name in loaded ? loaded[name] : frozen?.[name];
    };
    return new Proxy({ ...whole, ...loaded }, { get: read });
  }

  /** @param {string} file @param {string} specifier @param {any} exports */
  seenBy(file, specifier, exports) {
    const { source, replaced } = this.settings;
    if (file !== source || !replaced.some((target) => target.startsWith(`${specifier}#`))) return exports;
    /** @type {ProxyHandler<any>} */
    const handler = {
      get(_, name) {
        const target = `${specifier}#${String(name)}`;
        if (replaced.includes(target)) return replace(target, exports[name]);
        return name === "default" && typeof exports.default === "object" ? new Proxy({}, handler) : exports[name];
      },
    };
    const { replace } = this;
    return new Proxy({}, handler);
  }

  /** Runs CommonJS. For an ES module, gives the function that runs it. @param {string} file @param {{ exports: any }} module */
  run(file, module) {
    const { code, isModule } = this.settings.modules[file];
    const filename = this.whole(file);
    if (!this.functions.has(file)) {
      const body = code.replace(/^#!.*/, "");
      const wrapped = isModule ? `return async (${RUNNER}) => { "use strict"; ${body}\n};` : body;
      this.functions.set(file, vm.compileFunction(wrapped, ["module", "exports", "require", "__filename", "__dirname"], { filename }));
    }
    const require = (/** @type {string} */ specifier) => this.seenBy(file, specifier, this.required(file, specifier));
    Object.assign(require, createRequire(filename));
    return this.functions.get(file)?.call(module.exports, module, module.exports, require, filename, path.dirname(filename));
  }

  /** @param {string} file */
  whole(file) {
    return path.join(this.settings.root, file);
  }
}

module.exports = { Loader };
