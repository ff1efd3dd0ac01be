// A Playwright reporter. Playwright ends a worker that hangs by itself, so it needs no watching.
"use strict";

const { emit, end, job, problem, result } = require("./channel.cjs");
const { described } = require("./errors.cjs");

/** @param {any} test */
function place(test) {
  const [, project, , ...titles] = test.titlePath();
  return { file: fileOf(test), name: `${titles.join(" ")}${project ? ` [${project}]` : ""}` };
}

/** The file that Playwright has loaded, which a helper that defines the test is not. @param {any} entry @returns {string} */
const fileOf = (entry) => (entry.parent?.parent?.parent ? fileOf(entry.parent) : entry.location.file);

module.exports = class Reporter {
  /** @type {any[]} */
  tests = [];
  reported = new Set();
  hasBegun = false;
  isCutShort = false;
  hasFailed = false;
  hasHeldUpTests = false;

  /** @param {any} _ @param {any} suite */
  onBegin(_, suite) {
    this.tests = suite.allTests();
    this.hasBegun = this.tests.length > 0;
    if (job.task === "listFiles") emit("files", { files: this.tests.map(fileOf) });
  }

  /** @param {any} test */
  onTestBegin(test) {
    emit("alive", { file: fileOf(test) });
  }

  /** In serial mode a whole group is retried, so only a test that cannot run again is final. @param {any} test @param {any} outcome */
  onTestEnd(test, outcome) {
    if (outcome.status === "passed" && test.expectedStatus === "passed" && test.retries === 0) this.report(test);
    else if (outcome.status !== "skipped" && outcome.retry >= test.retries) this.report(test);
  }

  /** @param {any} test */
  report(test) {
    if (this.reported.has(test)) return;
    this.reported.add(test);
    const tries = test.results.filter((/** @type {any} */ attempt) => attempt.status !== "skipped" && attempt.status !== "interrupted");
    const last = tries.at(-1);
    this.hasHeldUpTests ||= !last && test.expectedStatus !== "skipped";
    if (!last) return result({ ...place(test), status: "skipped", line: test.location.line });
    const failures = tries.filter((/** @type {any} */ attempt) => attempt.status !== test.expectedStatus);
    const isExpected = failures.length < tries.length;
    const status = isExpected ? (test.expectedStatus === "passed" ? "passed" : "skipped") : last.status === "timedOut" ? "timedOut" : "failed";
    const error = isExpected ? "" : last.errors.map(described).join("\n") || `expected to end as ${test.expectedStatus}`;
    const retries = isExpected ? failures.length : tries.length - 1;
    result({ ...place(test), status, duration: last.duration, line: test.location.line, retries, error, output: [...last.stdout, ...last.stderr].join("") });
  }

  /** @param {any} error */
  onError(error) {
    // A file that cannot be loaded ends the whole run, and aqe then runs the others.
    const isBrokenFile = error.location && !this.hasBegun && /[.-](spec|test)\.\w+$/.test(error.location.file);
    this.isCutShort ||= Boolean(isBrokenFile);
    if (isBrokenFile) result({ file: error.location.file, name: "", status: "failed", line: error.location.line, error: described(error) });
    else problem(described(error));
  }

  /** @param {any} outcome */
  onEnd(outcome) {
    if (job.task !== "listFiles") this.tests.forEach((test) => this.report(test));
    this.hasFailed = outcome.status !== "passed";
    if (outcome.status === "timedout") problem("The run took longer than its `globalTimeout`.");
    if (this.hasFailed && this.tests.some((test) => test.outcome() === "flaky")) console.error("Some tests passed only on a retry.");
  }

  onExit() {
    if (!this.isCutShort && !(job.task === "listFiles" && this.hasFailed)) end(this.hasFailed, !this.hasHeldUpTests);
  }

  printsToStdio() {
    return true;
  }
};
