// What `aqe run` asks for, and the file to which its reporters append events. Tests cannot disturb it by printing.
"use strict";

const { openSync, readFileSync, writeSync } = require("node:fs");
const { basename } = require("node:path");
const { stripVTControlCharacters } = require("node:util");

const MAX_TEXT = 16_000;
const { stringify } = JSON;
/** @type {{ events: string, files: string[] | null, pattern: string, dryRun: boolean, listsFiles: boolean, workers: number, options: any }} */
const job = JSON.parse(readFileSync(process.env.AQE_JOB ?? "", "utf8"));
const events = openSync(job.events, "a");
const pattern = new RegExp(job.pattern);

/** @param {string} kind @param {object} fields */
const emit = (kind, fields = {}) => void writeSync(events, `${stringify({ e: kind, ...fields })}\n`);

/** @param {string} name */
const isWanted = (name) => pattern.test(name);

/**
 * @param {{ file: string, name: string, status: string, duration?: number | null, line?: number, error?: string, output?: string, retries?: number }} test
 */
function result(test) {
  if (test.name && !isWanted(test.name)) return;
  if (job.dryRun && test.name) return emit("collected", { tests: [[test.file, test.name]] });
  const error = stripVTControlCharacters(test.error ?? "");
  const thrownAt = Number.parseInt(error.split(`/${basename(test.file)}:`)[1], 10);
  const isLate = /Exceeded timeout of|(Test|Hook) timed out in|^Error: Timeout of \d+ms/.test(error);
  const ownLines = error.split("\n").filter((line) => !/^\s+at .*(node_modules|node:|<anonymous>\)$)/.test(line));
  emit("result", {
    ...test,
    status: isLate ? "timedOut" : test.status,
    duration: test.duration ?? 0,
    line: thrownAt || test.line,
    error: ownLines.join("\n").slice(0, MAX_TEXT),
    output: error ? stripVTControlCharacters(test.output ?? "").slice(-MAX_TEXT) : "",
  });
}

/** @param {any} error */
const described = (error) => (error?.stack?.includes(error.message) ? error.stack : `${error?.message ?? error}\n${error?.stack ?? ""}`);

module.exports = { MAX_TEXT, described, emit, isWanted, job, result };
