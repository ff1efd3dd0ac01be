// Starts the project's vitest through its API, which alone can add a set-up file to the project's own.
"use strict";

const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { MAX_TEXT, described, emit, job, result } = require("./channel.cjs");

/** @type {Map<string, string>} */
const printed = new Map();
/** @param {any} test */
const nameOf = (test) => test.fullName.replaceAll(" > ", " ");
/** @param {readonly any[] | undefined} errors */
const textOf = (errors) => (errors ?? []).map((error) => `${described(error)}${error.diff ? `\n${error.diff}` : ""}`).join("\n");

const reporter = {
  onTestModuleQueued: (/** @type {any} */ module) => emit("enter", { file: module.moduleId }),
  onUserConsoleLog(/** @type {any} */ log) {
    printed.set(log.taskId, ((printed.get(log.taskId) ?? "") + log.content).slice(-MAX_TEXT));
  },
  onTestCaseResult(/** @type {any} */ test) {
    const { state, errors } = test.result();
    const { duration, retryCount: retries } = test.diagnostic() ?? {};
    const status = state === "failed" || (state === "passed" && !test.options.fails) ? state : "skipped";
    result({ file: test.module.moduleId, name: nameOf(test), status, duration, retries, error: state === "failed" ? textOf(errors) : "", output: printed.get(test.id) });
    printed.delete(test.id);
  },
  onTestModuleEnd(/** @type {any} */ module) {
    const error = textOf([module, ...module.children.allSuites()].flatMap((suite) => suite.errors()));
    if (error) result({ file: module.moduleId, name: "", status: "failed", error });
    emit("leave", { file: module.moduleId });
  },
  onTestRunEnd(/** @type {any} */ _, /** @type {any[]} */ errors) {
    if (errors.length > 0) console.error(textOf(errors));
  },
};

async function main() {
  const entry = createRequire(path.join(process.cwd(), "index.js")).resolve("vitest/node");
  const { createVitest } = await import(pathToFileURL(entry).href);
  const options = { ...job.options, run: true, watch: false, passWithNoTests: true, reporters: [reporter] };
  const vitest = await createVitest("test", { ...options, ...(job.pattern || job.dryRun ? { testNamePattern: job.dryRun ? "^(?!)" : job.pattern } : {}) });
  for (const project of vitest.projects) project.config.setupFiles.unshift(path.join(__dirname, "vitest-setup.mjs"));
  const found = await vitest.globTestSpecifications();
  if (job.listsFiles) {
    emit("files", { files: found.map((/** @type {any} */ it) => it.moduleId) });
  } else {
    await vitest.init();
    await vitest.runTestSpecifications(found.filter((/** @type {any} */ it) => job.files?.includes(it.moduleId) ?? true), !job.files);
  }
  emit("end");
  await vitest.exit();
}

process.env.VITEST = process.env.TEST = "true";
main().catch((error) => {
  console.error(error);
  process.exit(1);
});
