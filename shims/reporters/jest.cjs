"use strict";

const { readFileSync } = require("node:fs");
const { emit, result } = require("./channel.cjs");

/** @type {Record<string, string>} */
const STATUS = { passed: "passed", failed: "failed" };

/** jest tells nobody a test's own timeout, so the watchdog gets the longest that the file spells out. @param {string} file */
function longestTimeout(file) {
  const written = readFileSync(file, "utf8").matchAll(/(?:jest\.setTimeout\(|},\s*)(\d[\d_]{3,})\s*,?\s*\)/g);
  return Math.max(0, ...[...written].map((match) => Number(match[1].replaceAll("_", ""))));
}

module.exports = class Reporter {
  /** @param {any} config */
  constructor(config) {
    this.timeout = config.testTimeout ?? 0;
    /** @type {Map<string, number>} */
    this.timeouts = new Map();
  }

  /** @param {any} suite */
  onTestFileStart(suite) {
    this.timeouts.set(suite.path, Math.max(longestTimeout(suite.path), suite.context.config.testTimeout ?? this.timeout));
    emit("enter", { file: suite.path });
  }

  /** @param {any} suite @param {any} test */
  onTestCaseStart(suite, test) {
    emit("start", { file: suite.path, name: test.fullName, timeout: this.timeouts.get(suite.path) || null });
  }

  /** A failure waits for the end of its file, when what it printed is known. @param {any} suite @param {any} test */
  onTestCaseResult(suite, test) {
    if (test.status === "passed") this.report(suite.path, test);
    else emit("stop", { file: suite.path, name: test.fullName });
  }

  /** @param {any} suite @param {any} outcome */
  onTestFileResult(suite, outcome) {
    const output = (outcome.console ?? []).map((/** @type {any} */ entry) => `${entry.message}\n`).join("");
    for (const test of outcome.testResults) if (test.status !== "passed") this.report(suite.path, test, output);
    if (outcome.testExecError) result({ file: suite.path, name: "", status: "failed", error: outcome.failureMessage, output });
    emit("leave", { file: suite.path });
  }

  /** @param {string} file @param {any} test */
  report(file, test, output = "") {
    const status = STATUS[test.status] ?? "skipped";
    const error = test.failureMessages.join("\n");
    result({ file, name: test.fullName, status, duration: test.duration, error, output, retries: Math.max((test.invocations ?? 1) - 1, 0) });
  }

  onRunComplete() {
    emit("end");
  }
};
