// A vitest reporter. It reads the tree of tasks, which all versions have, once a file is over.
"use strict";

const { emit, job, problem, result } = require("./channel.cjs");
const { MAX_TEXT, described } = require("./errors.cjs");

/** @param {any} error @returns {string} */
function textOf(error, causesLeft = 3) {
  const calls = (error.stacks ?? []).map((/** @type {any} */ frame) => `    at ${frame.file}:${frame.line}:${frame.column}`);
  const lines = described(error).split("\n");
  const first = lines.findIndex((line) => /^\s+at /.test(line));
  const [message, stack] = first < 0 ? [lines, []] : [lines.slice(0, first), lines.slice(first)];
  const cause = error.cause && causesLeft > 0 ? [`Caused by: ${textOf(error.cause, causesLeft - 1)}`] : [];
  return [...message, ...(error.diff ? ["", error.diff] : []), ...(calls.length > 0 ? calls : stack), ...cause].join("\n");
}

/** @param {any} task */
const errorsOf = (task) => (task.result?.errors ?? []).map((/** @type {any} */ error) => textOf(error)).join("\n");
/** @param {any} task */
const isOver = (task) => ["pass", "fail", "skip", "todo"].includes(task.result?.state);

class Reporter {
  hasEnded = false;
  /** @type {Map<string, string>} */
  printed = new Map();
  reported = new Set();
  /** @type {any} */
  vitest;

  /** @param {any} vitest */
  onInit(vitest) {
    this.vitest = vitest;
  }

  /** @param {any} log */
  onUserConsoleLog(log) {
    this.printed.set(log.taskId, ((this.printed.get(log.taskId) ?? "") + log.content).slice(-MAX_TEXT));
  }

  /** @param {[string][]} updates */
  onTaskUpdate(updates) {
    for (const [id] of updates) {
      const task = this.vitest.state.idMap.get(id);
      if (task?.filepath && isOver(task) && !task.meta?.typecheck) this.reportFile(task);
    }
  }

  onTestRunEnd() {
    if (this.hasEnded) return;
    this.hasEnded = true;
    // A file whose worker has died is left open, and aqe then blames the test that was running.
    for (const file of this.vitest.state.getFiles()) if (isOver(file) || file.mode !== "run") this.reportFile(file);
    const errors = this.vitest.config.dangerouslyIgnoreUnhandledErrors ? [] : this.vitest.state.getUnhandledErrors();
    for (const error of errors) problem(`${error.type ?? "Unhandled Error"}: ${textOf(error)}`);
  }

  /** What vitest 2 calls the end of the run. */
  onFinished() {
    this.onTestRunEnd();
  }

  /** @param {any} file */
  reportFile(file) {
    if (this.reported.has(file.id)) return;
    this.reported.add(file.id);
    const error = this.reportSuite(file.filepath, file, []).filter(Boolean).join("\n");
    const hasNoTestToList = job.task === "listTests" && error.includes("No test found in suite");
    if (error && !hasNoTestToList) result({ file: file.filepath, name: "", status: "failed", error, output: this.printed.get(file.id) });
    emit("leave", { file: file.filepath });
  }

  /** @param {string} file @param {any} suite @param {string[]} titles @returns {string[]} The errors outside its tests. */
  reportSuite(file, suite, titles) {
    const errors = [errorsOf(suite)];
    for (const task of suite.tasks) {
      if (task.type === "suite") {
        errors.push(...this.reportSuite(file, task, [...titles, task.name]));
        continue;
      }
      const { state, duration, retryCount: retries } = task.result ?? {};
      const status = state === "fail" ? "failed" : state === "pass" && !task.fails ? "passed" : "skipped";
      const error = status === "failed" ? errorsOf(task) : "";
      result({ file, name: [...titles, task.name].join(" "), status, duration, retries, error, output: this.printed.get(task.id) });
      this.printed.delete(task.id);
    }
    return errors;
  }
}

module.exports = { Reporter };
