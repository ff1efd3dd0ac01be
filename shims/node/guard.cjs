// Sees, and refuses, what code tries to do to the outside world. The sandbox stands behind it.
"use strict";

const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { state } = require("./counters.cjs");

/** @typedef {{ root: string, scratch: string, mirror: string, hidden: string[], source: string }} Places */

const HARMFUL = {
  process: "child_process#exec,execFile,execFileSync,execSync,fork,spawn,spawnSync worker_threads#Worker #process.kill",
  network:
    "http#get,request https#get,request http2#connect net#connect,createConnection tls#connect dgram#createSocket " +
    "dns#lookup,resolve net#Socket.prototype.connect,Server.prototype.listen #fetch",
};
// Harmless, but a test should not print, end its process or depend on the machine.
const UNSTEADY = {
  process: "#process.exit,process.abort,process.emitWarning,process.stdout.write,process.stderr.write",
  stdin: "readline#createInterface #process.stdin.on,process.stdin.read",
  environment: "os#homedir,hostname,platform,arch,cpus,userInfo,release,tmpdir #console.log,console.info,console.warn,console.error,console.debug",
  randomness: "crypto#randomUUID,randomBytes,randomInt #crypto.randomUUID",
  clock: "#performance.now,process.uptime",
};
// For each kind of access, the functions of `fs` that make it with their first argument.
const FILE_CALLS = {
  file: "readFile createReadStream",
  folder: "readdir opendir",
  either: "stat lstat exists access readlink realpath open copyFile cp",
  write: "writeFile appendFile createWriteStream mkdir mkdtemp rm rmdir unlink chmod chown utimes truncate rename",
};
const SECOND_IS_WRITTEN = /^(copyFile|cp|rename|link|symlink)$/;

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
  return [names.reduce((owner, name) => owner?.[name], module ? load(module) : globalThis), key];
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
  }

  reset() {
    Object.assign(this, { attempts: [], looked: new Map(), usedFolder: false });
  }

  /** @param {boolean} withUnsteady */
  install(withUnsteady) {
    for (const table of withUnsteady ? [HARMFUL, UNSTEADY] : [HARMFUL]) {
      for (const [effect, groups] of Object.entries(table)) {
        for (const [module, names] of groups.split(" ").map((group) => group.split("#"))) {
          for (const target of names.split(",").map((name) => `${module}#${name}`)) {
            const isHarmless = table === UNSTEADY && !/exit|abort/.test(target);
            this.wrap(target, () => (isHarmless ? this.noteUnsteady(effect, target) : this.refuse(effect, target)));
          }
        }
      }
    }
    for (const [kind, names] of Object.entries({ ...FILE_CALLS, none: "link symlink" })) {
      for (const name of names.split(" ")) {
        for (const target of [`fs#${name}`, `fs#${name}Sync`, `fs#promises.${name}`]) {
          this.wrap(target, (first, second) => {
            const opensToWrite = name === "open" && second !== undefined && !/^(r|0|function.*)$/s.test(String(second));
            if (kind !== "none") this.touch(first, opensToWrite ? "write" : kind, target);
            if (SECOND_IS_WRITTEN.test(name)) this.touch(second, "write", target);
          });
        }
      }
    }
    this.wrap("#process.cwd", () => void (this.usedFolder ||= this.folder !== ""));
    syncBuiltinESMExports();
  }

  /** @param {string} target @param {(...passed: any[]) => void} before */
  wrap(target, before) {
    const [owner, key] = patchPoint(target);
    if (typeof owner?.[key] !== "function") return;
    /** @param {any[]} passed */
    const check = (passed) => {
      if (!this.armed) return;
      this.armed = false;
      try {
        before(...passed);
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

  /** The files on the stack, nearest first, without the shims and Node's own. */
  callers(stack = new Error().stack ?? "") {
    const files = [...stack.matchAll(/^\s+at (?:.*? \()?(?:file:\/\/)?(\/.*?):\d+:\d+\)?$/gm)].map((frame) => frame[1]);
    return files.filter((file) => !file.startsWith(__dirname));
  }

  /** @param {any} given @param {string} kind @param {string} target */
  touch(given, kind, target) {
    if (typeof given !== "string" && !(given instanceof URL) && !Buffer.isBuffer(given)) return;
    const written = given instanceof URL ? fileURLToPath(given) : String(given);
    const whole = path.resolve(written) + path.sep;
    const { root, scratch, mirror, hidden } = this.places;
    const isIn = (/** @type {string} */ folder) => whole.startsWith(folder + path.sep);
    if (this.folder && isIn(this.folder)) {
      const inside = whole.slice(this.folder.length + 1, -1);
      this.usedFolder = true;
      if (this.looked.size < 24 && (this.looked.get(inside) ?? "either") === "either") this.looked.set(inside, kind);
    } else if (isIn(scratch) && !isIn(mirror) && !isIn(path.join(scratch, "home"))) {
      return;
    } else if (kind === "write") {
      this.refuse("files", target, written);
    } else if (!isIn(scratch) && hidden.some(isIn)) {
      throw Object.assign(new Error(`ENOENT: no such file or directory, '${written}'`), { code: "ENOENT" });
    } else if (this.folder && !isIn(root) && !whole.includes("/node_modules/") && !this.folder.startsWith(whole.replace("//", "/"))) {
      this.refuse("files", target, written);
    }
  }

  /** @param {string} effect @param {string} target */
  noteUnsteady(effect, target) {
    if (this.folder && this.isProject(this.callers()[0] ?? "")) this.refuse(effect, target);
  }

  /** @param {string} effect @param {string} target @param {string} file @returns {never | void} */
  refuse(effect, target, file = "") {
    const callers = this.callers();
    // A test cannot count on reaching what a library has taken for itself.
    const patches = this.isProject(callers[0] ?? "") && !target.includes(".prototype.") ? [target] : [];
    const where = { path: file.replace(this.places.scratch, ""), point: state.counters.last };
    if (this.attempts.length < 4) this.onAttempt({ effect, name: target, patches, callers, ...where });
    throw Object.assign(new Error(`aqe does not let generation reach the outside world (${target})`), { code: "EACCES" });
  }
}

module.exports = { Guard, patchPoint };
