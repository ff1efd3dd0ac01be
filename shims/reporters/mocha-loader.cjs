// Required by mocha before its tests: loads the chosen files one by one, so that a broken one costs only itself.
"use strict";

const { readFileSync } = require("node:fs");
const path = require("node:path");
const { setTimeout } = require("node:timers");
const { emit, end, isWanted, job, result } = require("./channel.cjs");
const { described } = require("./errors.cjs");

/** A test may have left a timer or a server. Ending the process properly lets nyc and c8 write their reports. */
const LINGER_MS = 1000;
const DEFINES_TESTS = /\b(describe|context|suite|it|specify|test)\s*(\.\w+\s*)?\(|\bexports\b/;

const exported = require(job.package);
const Mocha = exported.default ?? exported;
const { loadFilesAsync, run } = Mocha.prototype;
const { Runner } = Mocha;
const skipped = new Set(job.skipped.map((/** @type {string[]} */ test) => test.join(" ")));
const exit = process.exit.bind(process);

/** @param {any} suite @param {(test: any) => boolean} keeps */
function prune(suite, keeps) {
  suite.tests = suite.tests.filter(keeps);
  suite._onlyTests = suite._onlyTests.filter(keeps);
  suite.suites.forEach((/** @type {any} */ inner) => prune(inner, keeps));
}

/** @param {any} root */
function choose(root) {
  const isChosen = (/** @type {any} */ test) => isWanted(test.fullTitle()) && !skipped.has(`${test.file} ${test.fullTitle()}`);
  // Those that `.only` hides are reported as skipped.
  root.aqeTests = [];
  root.eachTest((/** @type {any} */ test) => isChosen(test) && root.aqeTests.push(test));
  if (root.hasOnly()) root.filterOnly();
  prune(root, isChosen);
  emit("collected", { tests: root.aqeTests.map((/** @type {any} */ test) => [test.file, test.fullTitle()]) });
  if (job.task !== "run") Object.assign(root, { tests: [], suites: [], _onlyTests: [], _onlySuites: [] });
}

Mocha.prototype.loadFilesAsync = async function (/** @type {any[]} */ ...passed) {
  /** @type {string[]} */
  const found = [...new Set(this.files.map((/** @type {string} */ file) => path.resolve(file)))];
  const [lane, lanes] = (process.env.AQE_LANE ?? "0/1").split("/").map(Number);
  // What `--file` names is set-up for all, and so is a file without tests, which may hold hooks or globals.
  const named = [this.options.file ?? []].flat().map((/** @type {string} */ file) => path.resolve(file));
  const setUp = found.filter((file) => named.includes(file) || !DEFINES_TESTS.test(readFileSync(file, "utf8")));
  const chosen = (job.files ?? found).filter((file) => !setUp.includes(file)).filter((_, at) => at % lanes === lane);
  const required = [this.options.require ?? []].flat().flatMap((/** @type {string} */ name) => ["", ".js", ".cjs", ".ts", "/index.js"].map((ending) => path.resolve(name + ending)));
  emit("files", { files: found, loads: [...setUp, ...required] });
  const wanted = new Set(job.task === "listFiles" ? [] : [...setUp, ...chosen]);
  for (const file of new Set([...found.filter((known) => wanted.has(known)), ...wanted])) {
    this.files = [file];
    emit("start", { file, name: "" });
    await loadFilesAsync.apply(this, passed).catch((/** @type {any} */ error) => result({ file, name: "", status: "failed", error: described(error) }));
    emit("stop", { file, name: "" });
  }
  this.files = [];
};

Mocha.prototype.run = function (/** @type {(failures: number) => void} */ done) {
  Object.assign(this.options, { failZero: false }, job.task === "run" ? {} : { globalSetup: [], globalTeardown: [] });
  return run.call(this, (/** @type {number} */ failures) => {
    end(failures > 0, !process.exitCode);
    setTimeout(exit, LINGER_MS).unref();
    done(failures);
  });
};

const runAll = Runner.prototype.run;
Runner.prototype.run = function (/** @type {any[]} */ ...passed) {
  // Under `--delay` the tests are there only once the root suite is told to run.
  if (this._delay) this.suite.once("run", () => choose(this.suite));
  else choose(this.suite);
  return runAll.apply(this, passed);
};
