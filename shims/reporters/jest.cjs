// A jest reporter. Results wait for the end of their file, when what it printed is known.
"use strict";

const { emit, result } = require("./channel.cjs");

module.exports = class Reporter {
  /** @param {any} suite */
  onTestStart(suite) {
    emit("enter", { file: suite.path });
  }

  /** @param {any} suite @param {any} outcome */
  onTestResult(suite, outcome) {
    const file = suite.path;
    const output = (outcome.console ?? []).map((/** @type {any} */ entry) => `${entry.message}\n`).join("");
    for (const test of outcome.testResults) {
      const status = test.status === "passed" || test.status === "failed" ? test.status : "skipped";
      const retries = Math.max((test.invocations ?? 1) - 1, 0);
      result({ file, name: test.fullName, status, duration: test.duration, error: test.failureMessages.join("\n"), output, retries });
    }
    if (outcome.testExecError) result({ file, name: "", status: "failed", error: outcome.failureMessage, output });
    emit("leave", { file });
  }
};
