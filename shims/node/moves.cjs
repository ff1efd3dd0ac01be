// Moves the project's own paths into the case's folder, as the test will. A script's constants cannot be patched.
"use strict";

const { copyFileSync, existsSync, mkdirSync, readdirSync, statSync } = require("node:fs");
const path = require("node:path");

/**
 * @typedef {{ mirror: string, source: string, testPath: string, stubs: string[], modules: string[],
 *   writesFiles: boolean, movesForLibraries: boolean }} Settings
 */

class Moves {
  /** @param {Settings} settings @param {string} folder */
  constructor(settings, folder) {
    this.settings = settings;
    this.folder = folder;
    this.code = [...settings.modules, settings.testPath, "node_modules/"];
    /** The outermost paths that were moved, and the functions that were called on them. @type {Set<string>} */
    this.paths = new Set();
    /** @type {Set<string>} */
    this.calls = new Set();
    /** The files that loading needs, and that the code may later write. @type {Set<string>} */
    this.copies = new Set();
  }

  reset() {
    this.paths.clear();
    this.calls.clear();
  }

  layCopies() {
    for (const inside of this.copies) {
      mkdirSync(path.dirname(path.join(this.folder, inside)), { recursive: true });
      copyFileSync(path.join(this.settings.mirror, inside), path.join(this.folder, inside));
    }
  }

  /** Whether the folder holds more than the copies. */
  hasOtherFiles() {
    const isCopied = (/** @type {string} */ entry) => [...this.copies].some((copy) => `${copy}/`.startsWith(`${entry}/`));
    return !readdirSync(this.folder, { recursive: true, encoding: "utf8" }).every(isCopied);
  }

  /** @param {string} file */
  isInCheckout(file) {
    const isStub = this.settings.stubs.includes(path.relative(this.settings.mirror, file));
    return !isStub && existsSync(file) && statSync(file).isFile();
  }

  /** Whether it is in every checkout as the code is, so that a test may read it. @param {string} file @param {boolean} isLoading */
  isShipped(file, isLoading) {
    const { mirror, source, writesFiles } = this.settings;
    const inside = path.relative(mirror, file);
    const isBesideSource = source.includes("/") && inside.split("/")[0] === source.split("/")[0];
    const isCode = /(^|\/)package\.json$|\.[cm]?[jt]sx?$/.test(inside);
    return (isCode || (!writesFiles && (isLoading || isBesideSource))) && this.isInCheckout(file);
  }

  /**
   * The file's place in the folder. `undefined` if code lies there, which the framework must go on finding.
   * @param {string} file @param {string} call @param {boolean} isLoading
   */
  move(file, call, isLoading) {
    const inside = path.relative(this.settings.mirror, file);
    const tops = inside.split("/").map((_, at, parts) => parts.slice(0, at + 1).join("/"));
    const top = tops.find((folder) => folder !== "" && !this.code.some((code) => `${code}/`.startsWith(`${folder}/`)));
    if (top === undefined) return undefined;
    const moved = path.join(this.folder, inside);
    if (isLoading && !existsSync(moved) && this.isInCheckout(file)) {
      this.copies.add(inside);
      this.layCopies();
    }
    this.paths.add(top);
    this.calls.add(call);
    return moved;
  }

  /** The same for a path outside the project. @param {string} file @param {string} call */
  moveOutside(file, call) {
    this.paths.add(file);
    this.calls.add(call);
    return path.join(this.folder, file);
  }
}

module.exports = { Moves };
