"use strict";

const { described, emit, job, result } = require("./channel.cjs");

/** @param {any} test */
function place(test) {
  const [, project, , ...titles] = test.titlePath();
  return { file: test.location.file, name: `${titles.join(" ")}${project ? ` [${project}]` : ""}` };
}

module.exports = class Reporter {
  hasBegun = false;
  isCutShort = false;

  /** @param {any} _ @param {any} suite */
  onBegin(_, suite) {
    if (job.dryRun) suite.allTests().forEach((/** @type {any} */ test) => result({ ...place(test), status: "skipped" }));
    this.hasBegun = suite.allTests().length > 0;
  }

  /** @param {any} test @param {any} outcome */
  onTestEnd(test, outcome) {
    const isExpected = outcome.status === test.expectedStatus || outcome.status === "skipped";
    if (!isExpected && outcome.retry < test.retries) return;
    const status = isExpected ? (outcome.status === "passed" ? "passed" : "skipped") : outcome.status === "timedOut" ? "timedOut" : "failed";
    const error = isExpected ? "" : outcome.errors.map(described).join("\n") || `expected to end as ${test.expectedStatus}`;
    const output = [...outcome.stdout, ...outcome.stderr].join("");
    result({ ...place(test), status, duration: outcome.duration, line: test.location.line, retries: outcome.retry, error, output });
  }

  /** @param {any} error */
  onError(error) {
    if (error.location) result({ file: error.location.file, name: "", status: "failed", line: error.location.line, error: described(error) });
    else console.error(described(error));
    // A file that cannot be loaded ends the whole run, and aqe then runs the others.
    this.isCutShort ||= Boolean(error.location) && !this.hasBegun;
  }

  onEnd() {
    if (!this.isCutShort) emit("end");
  }

  printsToStdio() {
    return true;
  }
};
