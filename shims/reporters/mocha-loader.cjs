// Required by mocha before its tests: loads the chosen files one by one, so that a broken one costs only itself.
"use strict";

const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { described, emit, isWanted, job, result } = require("./channel.cjs");

const Mocha = createRequire(realpathSync(process.argv[1]))("mocha");
const { loadFilesAsync } = Mocha.prototype;

/** @param {any} suite @param {(test: any) => boolean} keeps */
function prune(suite, keeps) {
  suite.tests = suite.tests.filter(keeps);
  suite.suites.forEach((/** @type {any} */ inner) => prune(inner, keeps));
}

Mocha.prototype.loadFilesAsync = async function (/** @type {any[]} */ ...passed) {
  /** @type {string[]} */
  const found = this.files.map((/** @type {string} */ file) => path.resolve(file));
  const [lane, lanes] = (process.env.AQE_LANE ?? "0/1").split("/").map(Number);
  // What `--file` names is set-up for all.
  const first = [this.options.file ?? []].flat().map((/** @type {string} */ file) => path.resolve(file));
  const chosen = (job.files ?? found).filter((file) => !first.includes(file)).filter((_, at) => at % lanes === lane);
  emit("files", { files: job.listsFiles ? found : chosen });
  for (const file of job.listsFiles ? [] : [...first, ...chosen]) {
    this.files = [file];
    emit("start", { file, name: "" });
    await loadFilesAsync.apply(this, passed).catch((/** @type {any} */ error) => result({ file, name: "", status: "failed", error: described(error) }));
    emit("stop", { file, name: "" });
  }
  this.files = [];
  prune(this.suite, (test) => isWanted(test.fullTitle()) && !job.options.skipped.includes(`${test.file} ${test.fullTitle()}`));
  // Those that `.only` will hide are reported as skipped.
  this.suite.aqeTests = [];
  this.suite.eachTest((/** @type {any} */ test) => this.suite.aqeTests.push(test));
  emit("collected", { tests: this.suite.aqeTests.map((/** @type {any} */ test) => [test.file, test.fullTitle()]) });
  if (job.dryRun) prune(this.suite, () => false);
};
