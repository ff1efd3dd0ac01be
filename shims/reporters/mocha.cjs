// A mocha reporter. Cypress takes the same kind, and runs it once for each spec.
"use strict";

const path = require("node:path");
const { beat, emit, result } = require("./channel.cjs");
const { MAX_TEXT, described } = require("./errors.cjs");

module.exports = class Reporter {
  /** @param {any} runner */
  constructor(runner) {
    /** @type {Set<any>} */
    const reported = new Set();
    let output = "";
    for (const stream of [process.stdout, process.stderr]) {
      const write = stream.write.bind(stream);
      stream.write = (/** @type {any} */ text, /** @type {any[]} */ ...rest) => ((output = (output + text).slice(-MAX_TEXT)), write(text, ...rest));
    }
    // Under Cypress only the root suite knows its file.
    const place = (/** @type {any} */ test) => ({ file: path.resolve(test.file ?? runner.suite.file ?? ""), name: test.fullTitle() });
    const report = (/** @type {any} */ test, /** @type {string} */ status, error = "") => {
      reported.add(test);
      result({ ...place(test), status, duration: test.duration, error, output, retries: test.currentRetry?.() });
    };
    const stopBeating = beat(() => runner.test && place(runner.test).file);
    runner.on("test", (/** @type {any} */ test) => {
      output = "";
      emit("start", { ...place(test), timeout: test.timeout?.() });
    });
    runner.on("pass", (/** @type {any} */ test) => report(test, "passed"));
    runner.on("pending", (/** @type {any} */ test) => report(test, "skipped"));
    runner.on("fail", (/** @type {any} */ test, /** @type {any} */ error) => {
      // mocha says nothing more of the tests behind a failed hook.
      /** @type {any[]} */
      const lost = [];
      if (test.type === "hook") test.parent.eachTest((/** @type {any} */ held) => reported.has(held) || lost.push(held));
      lost.forEach((held) => report(held, "failed", `${test.title}: ${described(error)}`));
      if (lost.length === 0) result({ ...place(test), ...(test.type === "hook" || reported.has(test) ? { name: "" } : {}), status: "failed", duration: test.duration, error: described(error), output });
      reported.add(test);
    });
    runner.once("end", () => {
      stopBeating();
      for (const test of runner.suite.aqeTests ?? []) if (!reported.has(test) && !test.state && !test.currentRetry()) result({ ...place(test), status: "skipped" });
    });
  }
};
