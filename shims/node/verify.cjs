// Preloaded into a framework that verifies generated tests: records what the code under test still attempts.
"use strict";

require("./confined.cjs");
const fs = require("node:fs");
const { Guard } = require("./guard.cjs");
const { pretend } = require("./machine.cjs");

const { appendFileSync, existsSync, readFileSync, renameSync } = fs;
const settings = JSON.parse(readFileSync(process.env.AQE_SETTINGS ?? "", "utf8"));
const { journal, mirror } = settings;

class TestGuard extends Guard {
  /** A test's spies are the framework's too, so `refuse` decides. @override */
  isFrameworkAtWork() {
    return false;
  }

  /** @override @param {any} given @param {string} kind @param {string} target */
  touch(given, kind, target) {
    // Only what stands for the user's data counts here. The tests' own folders are in the temporary one.
    const file = typeof given === "string" || given instanceof URL ? this.resolved(given) : "";
    const isIn = (/** @type {string} */ folder) => `${file}/`.startsWith(`${folder}/`);
    const isUsers = !isIn(settings.scratch) || isIn(mirror) || isIn(settings.home);
    const isDecoy = settings.decoys.some(isIn) && this.askers().length > 0;
    if (file && (isDecoy || (kind === "write" && isUsers && !file.includes("/node_modules/")))) this.refuse("files", target, file);
    return given;
  }

  /** @override @param {string} effect @param {string} target @param {string} file */
  refuse(effect, target, file = "") {
    // The framework has its own reasons to start processes.
    const isOurs = (/** @type {string} */ caller) => settings.modules.includes(caller.slice(mirror.length + 1).replace(/\?.*/, ""));
    if (this.callers().some(isOurs)) super.refuse(effect, target, file);
  }
}

const guard = new TestGuard(settings);
guard.onAttempt = (/** @type {{ name: string, path: string }} */ attempt) => {
  appendFileSync(existsSync(journal) ? journal : `${journal}-loading`, `${JSON.stringify(`${attempt.name} ${attempt.path}`)}\n`);
};
if (settings.machine) pretend(settings.machine);
guard.watchModules(false);
guard.watchGlobals(false);
guard.armed = true;

// The test file calls these. A built-in module is all that a test under jest shares with the process.
Reflect.set(fs, "_aqe", {
  guard,
  begin: () => appendFileSync(journal, ""),
  /** @param {string} title */
  finish: (title) => appendFileSync(journal, `${JSON.stringify({ title })}\n`),
  end: () => renameSync(journal, `${journal}-ended`),
});
