// Sees, and refuses, what code tries to do to the outside world. The sandbox stands behind it.
"use strict";

const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const { setImmediate } = require("node:timers");
const { fileURLToPath } = require("node:url");
const { state } = require("./counters.cjs");
const { filesOfThisModule, filesOnStack, isFrameworkAtWork } = require("./frames.cjs");
const { isA, realm } = require("./realm.cjs");

/** @typedef {{ root: string, scratch: string, mirror: string, home: string, temporary: string, source: string, guarded: Record<string, Record<string, string>> }} Places */

// For each kind of access, the functions of `fs` that make it with their first argument.
const FILE_CALLS = {
  file: "readFile createReadStream",
  folder: "readdir opendir glob watch",
  either: "stat lstat exists access readlink realpath open copyFile cp",
  write: "writeFile appendFile createWriteStream mkdir mkdtemp rm rmdir unlink chmod chown utimes truncate rename",
};
const SECOND_IS_WRITTEN = /^(copyFile|cp|rename|link|symlink)$/;

const turn = () => new Promise(setImmediate);
const isBusy = () => process.getActiveResourcesInfo().some((resource) => /^FSReq|CloseReq|Zlib/.test(resource));

/**
 * The object and key behind a target such as `fs#statSync` or `#process.exit`.
 * @param {string} target
 * @param {(specifier: string) => any} load
 * @returns {[any, string]}
 */
function patchPoint(target, load = require) {
  const [module, member] = target.split("#");
  const names = member.split(".");
  const key = names.pop() ?? "";
  return [names.reduce((owner, name) => owner?.[name], module ? load(module) : realm.global), key];
}

class Guard {
  /** @param {Places} places */
  constructor(places) {
    this.places = places;
    this.armed = false;
    /** Set while a case runs. */
    this.folder = "";
    /** @type {(attempt: any) => void} */
    this.onAttempt = (attempt) => void this.attempts.push(attempt);
    /** @type {any[]} */
    this.attempts = [];
    /** @type {Map<string, string>} */
    this.looked = new Map();
    this.usedFolder = false;
    this.hasOpened = false;
    this.isLoading = false;
    /** The project's files whose code must run anew in each test, since it has looked at the world. @type {Set<string>} */
    this.lookers = new Set();
    /** @type {import("./moves.cjs").Moves | null} */
    this.moves = null;
    this.fileCalls = 0;
    /** What `mkdtemp` makes has a name of its own, so it is nobody's data. @type {string[]} */
    this.ownPrefixes = [];
  }

  reset() {
    Object.assign(this, { attempts: [], looked: new Map(), usedFolder: false, hasOpened: false, lookers: new Set() });
    this.moves?.reset();
  }

  /** @param {boolean} withUnsteady @param {(target: string) => boolean} isWanted */
  watchCalls(withUnsteady, isWanted) {
    const { node_refused: refused, node_patched: patched } = this.places.guarded;
    for (const [target, effect] of Object.entries({ ...refused, ...(withUnsteady && patched) }).filter(([target]) => isWanted(target))) {
      // A library that ends the process must be stopped too.
      const isHarmless = target in patched && !/exit|abort/.test(target);
      this.wrap(target, () => void (isHarmless ? this.noteUnsteady(effect, target) : this.refuse(effect, target)));
    }
  }

  /** A framework sets some of these anew for each test file. @param {boolean} withUnsteady */
  watchGlobals(withUnsteady) {
    this.watchCalls(withUnsteady, (target) => target.startsWith("#"));
    if (realm.global.process !== process) this.watchWorkingFolder();
  }

  watchWorkingFolder() {
    this.wrap("#process.cwd", () => void (this.usedFolder = this.noteLook() || this.usedFolder));
  }

  /** @param {boolean} withUnsteady */
  watchModules(withUnsteady) {
    this.watchCalls(withUnsteady, (target) => !target.startsWith("#"));
    for (const [kind, names] of Object.entries({ ...FILE_CALLS, none: "link symlink" })) {
      for (const name of names.split(" ")) {
        for (const target of [`fs#${name}`, `fs#${name}Sync`, `fs#promises.${name}`]) {
          this.wrap(target, (passed) => {
            const opensToWrite = name === "open" && passed[1] !== undefined && !/^(r|0|function.*)$/s.test(String(passed[1]));
            this.hasOpened ||= name === "open";
            // A number where a path belongs is some open file of the process, such as its input.
            const isStrayFile = typeof passed[0] === "number" && name.endsWith("File") && (passed[0] === 0 || !this.hasOpened);
            if (isStrayFile) this.refuse("files", target, String(passed[0]));
            if (kind !== "none") passed[0] = this.touch(passed[0], opensToWrite ? "write" : kind, target);
            if (SECOND_IS_WRITTEN.test(name)) passed[1] = this.touch(passed[1], "write", target);
          });
        }
      }
    }
    this.watchWorkingFolder();
    for (const target of ["os#homedir", "os#tmpdir"]) this.leadToFolder(target);
    syncBuiltinESMExports();
  }

  /** What the code builds on the user's folders is built on the test's. @param {string} target */
  leadToFolder(target) {
    const [owner, key] = patchPoint(target);
    const original = owner[key];
    owner[key] = () => {
      const askers = this.armed && this.folder ? this.askers() : [];
      if (askers.length === 0) return original();
      // They may have taken the function for themselves, so they must load after it is replaced.
      askers.forEach((file) => this.lookers.add(file));
      this.moves?.calls.add(target);
      this.usedFolder = true;
      return this.folder;
    };
  }

  /** `before` may change the arguments. @param {string} target @param {(passed: any[]) => void} before */
  wrap(target, before) {
    const [owner, key] = patchPoint(target);
    if (typeof owner?.[key] !== "function") return;
    /** @param {any[]} passed */
    const check = (passed) => {
      if (!this.armed || this.isFrameworkAtWork()) return;
      this.armed = false;
      try {
        before(passed);
      } finally {
        this.armed = true;
      }
    };
    owner[key] = new Proxy(owner[key], {
      apply: (original, self, passed) => (check(passed), Reflect.apply(original, self, passed)),
      construct: (original, passed, kind) => (check(passed), Reflect.construct(original, passed, kind)),
    });
  }

  /** @param {string} file */
  isProject(file) {
    const { root, scratch, mirror } = this.places;
    return file.startsWith((file.startsWith(scratch) ? mirror : root) + path.sep) && !file.includes("/node_modules/");
  }

  isFrameworkAtWork() {
    return isFrameworkAtWork((file) => this.isProject(file));
  }

  /** The files on the stack, nearest first, without the shims and Node's own. */
  callers() {
    return filesOnStack().filter((file) => path.isAbsolute(file));
  }

  /** The project's files on whose behalf the running function looks. A library that is being loaded looks for itself. */
  askers() {
    return filesOfThisModule().filter((file) => this.isProject(file));
  }

  /** Notes who keeps what is looked at now. False for a library that looks for itself as the module loads. */
  noteLook() {
    if (!this.isLoading) return this.folder !== "";
    const askers = this.askers();
    askers.forEach((file) => this.lookers.add(file));
    return askers.length > 0;
  }

  /** @param {string | URL | Buffer} given */
  resolved(given) {
    return path.resolve(isA(given, "URL") ? fileURLToPath(String(given)) : String(given));
  }

  /** Gives what the call is to use in the path's place. @param {any} given @param {string} kind @param {string} target */
  touch(given, kind, target) {
    if (typeof given !== "string" && !isA(given, "URL") && !Buffer.isBuffer(given)) return given;
    this.fileCalls += 1;
    const [written, whole] = [String(given), this.resolved(given)];
    const { root, scratch, mirror, temporary } = this.places;
    const isIn = (/** @type {string} */ folder) => (whole + path.sep).startsWith(folder + path.sep);
    if (this.folder && isIn(this.folder)) {
      // A library may take settings from the working folder as it loads, as dotenv does.
      if (this.isLoading && !this.noteLook() && kind === "file") this.lookers.add(path.join(mirror, this.places.source));
      this.noteInFolder(whole, kind);
    } else if (kind === "either" && `${this.folder}/`.startsWith(path.join(whole, "/"))) {
      // The way to the case's folder is there in any test, even where it leads through the project.
      return given;
    } else if (isIn(temporary) && target.includes("mkdtemp")) {
      this.ownPrefixes.push(whole);
    } else if (this.ownPrefixes.some((prefix) => whole.startsWith(prefix) && whole !== prefix) || isIn(__dirname)) {
      return given;
    } else if (this.moves && this.isProject(whole + path.sep)) {
      // A library finds the real project from its own place, since the twin only links to it.
      const used = this.touchProject(isIn(scratch) ? whole : path.join(mirror, path.relative(root, whole)), kind, target);
      return used === whole ? given : used;
    } else if (kind === "write") {
      this.refuse("files", target, written);
    } else if (!whole.includes("/node_modules")) {
      return this.readOutside(whole, kind, target) ?? given;
    }
    return given;
  }

  /** @param {string} whole @param {string} kind */
  noteInFolder(whole, kind) {
    const inside = whole.slice(this.folder.length + 1);
    this.usedFolder = true;
    if (this.looked.size < 24 && (this.looked.get(inside) ?? "either") === "either") this.looked.set(inside, kind);
  }

  /** What is absent here may be the user's data there, so a look at the project is moved or refused. @param {string} whole @param {string} kind @param {string} target */
  touchProject(whole, kind, target) {
    const [moves, askers] = [/** @type {import("./moves.cjs").Moves} */ (this.moves), this.askers()];
    if (kind !== "write" && (askers.length === 0 || moves.isShipped(whole, this.isLoading))) return whole;
    const canMove = this.isLoading || moves.settings.movesForLibraries || this.callers()[0] === askers[0];
    const moved = canMove && askers.length > 0 ? moves.move(whole, target, this.isLoading) : undefined;
    // A module may list the code around it as it loads.
    if (moved === undefined) return this.isLoading && kind !== "write" ? whole : this.refuse("files", target, whole);
    askers.forEach((file) => this.lookers.add(file));
    this.noteInFolder(moved, kind);
    return moved;
  }

  /** @param {string} whole @param {string} kind @param {string} target */
  readOutside(whole, kind, target) {
    if (!this.isLoading) return this.refuse("files", target, whole);
    // Settings from outside the project, such as those in /etc, may name any path.
    const isSystems = /^\/(proc|sys|dev|usr)\//.test(whole) || `${this.places.root}/`.startsWith(whole.replace(/\/?$/, "/"));
    if (isSystems || whole.startsWith(this.places.scratch) || !this.noteLook()) return undefined;
    const moved = this.moves?.moveOutside(whole, target);
    if (moved) this.noteInFolder(moved, kind);
    return moved;
  }

  /** Lets file calls that nobody awaits come to their end. Whether there were any. */
  async waitForFiles() {
    const [wasBusy, calls] = [isBusy(), this.fileCalls];
    do await turn();
    while (isBusy());
    return wasBusy || this.fileCalls > calls;
  }

  /** @param {string} effect @param {string} target */
  noteUnsteady(effect, target) {
    if (!this.isLoading && this.isProject(this.callers()[0] ?? "")) this.refuse(effect, target);
  }

  /** @param {string} effect @param {string} target @param {string} file @returns {never | void} */
  refuse(effect, target, file = "") {
    const callers = this.callers();
    // A test cannot count on reaching what a library has taken for itself.
    const patches = this.isProject(callers[0] ?? "") && !target.includes(".prototype.") ? [target] : [];
    const { root, scratch, mirror } = this.places;
    const where = { path: file.replace(mirror, () => root).replace(scratch, ""), point: state.counters.last };
    if (this.attempts.length < 4) this.onAttempt({ effect, name: target, patches, callers, ...where });
    throw Object.assign(new Error(`aqe does not let generation reach the outside world (${target})`), { code: "EACCES" });
  }
}

module.exports = { Guard, isBusy, patchPoint, turn };
