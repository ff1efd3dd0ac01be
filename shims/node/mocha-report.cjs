// Writes down which generated tests pass. The JSON reporter of mocha 9.0 can only print, among the tests' own output.
"use strict";

const { writeFileSync } = require("node:fs");

const { stringify } = JSON;

module.exports = class {
  /** @param {any} runner @param {{ reporterOption: { output: string } }} options */
  constructor(runner, { reporterOption }) {
    /** @type {{ fullTitle: string }[]} */
    const passes = [];
    runner.on("pass", (/** @type {any} */ test) => passes.push({ fullTitle: test.fullTitle() }));
    runner.on("fail", (/** @type {any} */ _, /** @type {Error} */ error) => console.error(error));
    runner.on("end", () => writeFileSync(reporterOption.output, stringify({ stats: runner.stats, passes })));
  }
};
