// Runs the project's Playwright on the script's own command line, with aqe's reporter and choice of tests.
"use strict";

const Module = require("node:module");
const path = require("node:path");
const { job } = require("./channel.cjs");

/** The flags that take no value, so that the word after them is a file. */
const SWITCH = /=|^(-x|--(debug|fail-on-flaky-tests|forbid-only|fully-parallel|headed|ignore-snapshots|last-failed|no-deps|pass-with-no-tests|quiet))$/;

/** Cuts a command line into files, the pattern for names, and all else. @param {string[]} words */
function parsed(words) {
  const [files, flags] = /** @type {string[][]} */ ([[], []]);
  let grep = "";
  for (let at = 0; at < words.length; at++) {
    const word = words[at];
    const takesValue = word.startsWith("-") && !SWITCH.test(word) && !words[at + 1]?.startsWith("-") && at + 1 < words.length;
    const whole = takesValue ? [word, words[++at]] : [word];
    if (/^(-g|--grep)(=|$)/.test(word)) grep = whole[1] ?? word.slice(word.indexOf("=") + 1);
    else if (word !== "-x") (word.startsWith("-") ? flags : files).push(...whole);
  }
  return { files, flags, grep };
}

const own = parsed(process.argv.slice(2).filter((word, at) => at > 0 || word !== "test"));
const ownPattern = /^\/(.*)\/[a-z]*$/.exec(own.grep)?.[1] ?? own.grep;
// Playwright ignores case in a pattern that is not between slashes.
const grep = job.pattern ? `/${ownPattern && `^(?=[^]*?(?:${ownPattern}))`}${job.pattern}/${ownPattern && "i"}` : own.grep;
process.argv = [
  ...[process.argv[0], job.program, "test"],
  // Those that aqe chooses are among the script's own, since it has had them listed.
  ...(job.files ? job.filePatterns : own.files),
  ...own.flags,
  ...["--pass-with-no-tests", "--max-failures=0", `--reporter=${path.join(__dirname, "playwright.cjs")}`],
  ...(job.task === "run" ? [] : ["--list"]),
  ...(grep ? [`--grep=${grep}`] : []),
  ...(job.workers ? [`--workers=${job.workers}`] : []),
  ...(job.timeout ? [`--timeout=${job.timeout}`] : []),
];
Module.runMain();
