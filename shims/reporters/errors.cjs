// Turns what a test threw into the text of a report.
"use strict";

const { readFileSync } = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const MAX_TEXT = 16_000;
const FRAME_LINES = 2;
const MAX_FRAME_WIDTH = 200;
const FOREIGN_CALL = /^\s+at .*(node_modules|node:|<anonymous>\)$)/;
const CALL = /^\s+at (?:async )?(?:.*? \()?(.+):(\d+):(\d+)\)?$/;

/** @param {any} error @returns {string} */
const described = (error) => (error?.stack?.includes(error.message) ? error.stack : `${error?.message ?? error}\n${error?.stack ?? ""}`);

/** @param {string} text */
const isTimeout = (text) => /Exceeded timeout of|(Test|Hook) timed out in|^Error: Timeout of \d+ms|Timeout - Async (callback|function)/.test(text);

/** The line of the file that the error names first. @param {string} file @param {string} text */
const lineIn = (file, text) => Number.parseInt(text.split(`/${path.basename(file)}:`)[1], 10) || undefined;

/** The code around a place, with a mark under it. @param {string} file @param {number} line @param {number} column */
function codeFrame(file, line, column) {
  const lines = readFileSync(file, "utf8").split(/\r?\n/);
  const width = String(line + FRAME_LINES).length;
  const frame = [];
  for (let at = Math.max(line - FRAME_LINES, 1); at <= Math.min(line + FRAME_LINES, lines.length); at++) {
    frame.push(`${at === line ? ">" : " "} ${String(at).padStart(width)} | ${lines[at - 1].slice(0, MAX_FRAME_WIDTH)}`.trimEnd());
    if (at === line && column <= MAX_FRAME_WIDTH) frame.push(`  ${" ".repeat(width)} | ${lines[at - 1].slice(0, column - 1).replace(/[^\t]/g, " ")}^`);
  }
  return frame;
}

/** Without the calls inside libraries, and with the code at the project's innermost call. @param {string} text @param {string} root */
function explained(text, root) {
  const lines = text.split("\n").filter((line) => !FOREIGN_CALL.test(line) && !line.includes(__dirname));
  const hasFrame = lines.some((line) => /^\s*> +\d+ \|/.test(line));
  const at = hasFrame ? -1 : lines.findIndex((line) => CALL.test(line));
  const [, place, line, column] = CALL.exec(lines[at] ?? "") ?? [];
  try {
    const file = place?.startsWith("file:") ? fileURLToPath(place) : place && path.resolve(place);
    if (file?.startsWith(root)) lines.splice(at, 0, "", ...codeFrame(file, Number(line), Number(column)), "");
  } catch {
    // The place is in a file that is gone, or that never was one.
  }
  return lines.join("\n").slice(0, MAX_TEXT);
}

module.exports = { MAX_TEXT, described, explained, isTimeout, lineIn };
