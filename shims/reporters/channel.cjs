// What `aqe run` asks for, and the file to which its reporters append events. Tests cannot disturb it by printing.
"use strict";

const { openSync, readFileSync, writeSync } = require("node:fs");
const { clearInterval, setInterval } = require("node:timers");
const { stripVTControlCharacters } = require("node:util");
const { MAX_TEXT, explained, isTimeout, lineIn } = require("./errors.cjs");

/**
 * @typedef {object} Job
 * @property {string} events
 * @property {string} root The project's.
 * @property {string} folder The stage's.
 * @property {string} package The framework's folder.
 * @property {string} program The script behind its command.
 * @property {"run" | "listTests" | "listFiles"} task
 * @property {string[] | null} files `null` for all.
 * @property {string} pattern For the names of the tests that are to run. Empty for all.
 * @property {number | null} workers
 * @property {number | null} timeout
 * @property {"never" | "asProject" | "ifPossible" | "always"} measure
 * @property {string} coverage The folder for `lcov.info`.
 * @property {boolean} isWhole Whether coverage floors apply.
 * @property {boolean} hasMeter Whether the script starts nyc or c8.
 * @property {boolean} isConfined
 * @property {number} seed
 */

const BEAT_MS = 250;
const { stringify } = JSON;
/** @type {Job & Record<string, any>} */
const job = JSON.parse(readFileSync(process.env.AQE_JOB ?? "", "utf8"));
if (job.isConfined && process.env.AQE_PRELOAD) require(process.env.AQE_PRELOAD);
const events = openSync(job.events, "a");
const pattern = new RegExp(job.pattern);

/** @param {string} kind @param {object} fields */
const emit = (kind, fields = {}) => void writeSync(events, `${stringify({ e: kind, ...fields })}\n`);

/** @param {string} name */
const isWanted = (name) => pattern.test(name);

/** A pattern for the names that both aqe and the project want. @param {string | undefined} own @param {string} ours */
function bothPatterns(own, ours = job.pattern) {
  if (job.task === "listTests") return "^(?!)";
  return own && ours ? `^(?=[^]*?(?:${own}))${ours}` : own || ours;
}

/** Whether to measure coverage. @param {boolean} isOwn Whether the project's command does. */
const measures = (isOwn) => job.task === "run" && job.measure !== "never" && (isOwn || job.measure !== "asProject");

/**
 * @param {{ file: string, name: string, status: string, duration?: number | null, line?: number, error?: string, output?: string, retries?: number }} test
 */
function result(test) {
  if (test.name && !isWanted(test.name)) return;
  if (job.task === "listTests" && test.name) return emit("collected", { tests: [[test.file, test.name]] });
  const error = stripVTControlCharacters(test.error ?? "");
  emit("result", {
    ...test,
    status: test.status === "failed" && isTimeout(error) ? "timedOut" : test.status,
    duration: test.duration ?? 0,
    line: lineIn(test.file, error) ?? test.line,
    error: explained(error, job.root),
    output: error ? stripVTControlCharacters(test.output ?? "").slice(-MAX_TEXT) : "",
  });
}

/** A cause of failure that is no test. @param {string} text */
const problem = (text) => emit("problem", { text: explained(stripVTControlCharacters(text), job.root) });

/** @param {boolean} failed @param {boolean} isExplained Whether only what was told can have made it fail. */
function end(failed, isExplained) {
  const mayMissFloor = job.hasMeter && job.isWhole && measures(true);
  emit("end", { failed, isExplained: isExplained && !mayMissFloor });
}

/**
 * Shows that the event loop turns, so that aqe leaves a slow test to the framework's own timeout.
 * @param {() => string | undefined} currentFile
 * @returns {() => void} What stops it.
 */
function beat(currentFile) {
  const timer = setInterval(() => currentFile() && emit("alive", { file: currentFile() }), BEAT_MS).unref();
  return () => clearInterval(timer);
}

/** @param {number | string} seed */
const noteSeed = (seed) => emit("note", { text: `Shuffling with seed ${seed}.` });

module.exports = { beat, bothPatterns, emit, end, isWanted, job, measures, noteSeed, problem, result };
