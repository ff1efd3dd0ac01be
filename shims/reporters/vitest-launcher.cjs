// Starts the project's vitest as its command does, but through its API, which alone can add to the project's settings.
"use strict";

const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { bothPatterns, emit, end, job, noteSeed } = require("./channel.cjs");
const { Coverage } = require("./vitest-coverage.cjs");
const { Reporter } = require("./vitest.cjs");

const SET_UP = path.join(__dirname, "vitest-setup.mjs");
/** Those that only print or write a file. Any other may have a say in the verdict. */
const PLAIN_REPORTERS = ["default", "basic", "verbose", "dot", "tree", "agent", "minimal", "json", "junit", "tap", "tap-flat", "github-actions"];

const fromVitest = createRequire(path.join(job.package, "package.json"));
const major = Number.parseInt(fromVitest("./package.json").version, 10);
let hasOtherCauses = false;
// Under a DOM, the set-up file is not told its own path.
process.env.AQE_CHANNEL = require.resolve("./channel.cjs");

/** In the names that vitest matches, version 2 may put a space first, and version 5 joins the parts by ` > `. @param {string} pattern */
function forItsNames(pattern) {
  if (major < 3) return pattern.replace(/\\.|\[(?:\\.|[^\]])*\]|\^/g, (token) => (token === "^" ? "(?:^ |^(?! )|(?<=^ ))" : token));
  return major < 5 ? pattern : pattern.replace(/\\.|\[(?:\\.|[^\]])*\]| /g, (token) => (token === " " ? "(?: > | )" : token));
}

/** @param {any} project */
function loadedFor(project) {
  const { setupFiles, globalSetup, snapshotSerializers, environment, diff, runner, root } = project.config;
  const { configFile, configFileDependencies, resolve } = (project.vite ?? project.server).config;
  const aliased = resolve.alias.map((/** @type {any} */ alias) => alias.replacement);
  const named = [setupFiles, globalSetup, snapshotSerializers, environment, diff, runner, configFile, configFileDependencies, aliased].flat();
  return named.filter((file) => typeof file === "string").map((file) => path.resolve(root, file));
}

/** @param {any} vitest */
function chooseFiles(vitest) {
  const [owner, method] = major < 3 ? [vitest, "filterTestsBySource"] : [vitest.specifications, "getRelevantTestSpecifications"];
  const [find, chosen] = [owner[method].bind(owner), job.files && new Set(job.files)];
  const fileOf = (/** @type {any} */ specification) => specification.moduleId ?? specification[1];
  owner[method] = async (/** @type {any[]} */ ...passed) => {
    const found = await find(...passed);
    if (job.task !== "listFiles") return found.filter((/** @type {any} */ specification) => chosen?.has(fileOf(specification)) ?? true);
    emit("files", { files: found.map(fileOf), loads: [vitest, ...vitest.projects].flatMap(loadedFor) });
    return [];
  };
}

/** @param {any} vitest */
function adjustProjects(vitest) {
  const own = vitest.config.testNamePattern?.source;
  const pattern = bothPatterns(own, forItsNames(job.pattern));
  for (const project of [vitest, ...vitest.projects]) {
    const { config } = project;
    config.bail = 0;
    config.testTimeout = job.timeout ?? config.testTimeout;
    if (pattern !== own && pattern) config.testNamePattern = new RegExp(pattern);
    hasOtherCauses ||= [config.globalSetup ?? []].flat().length > 0;
    // A browser cannot write to aqe's file.
    if (config.browser?.enabled || config.setupFiles.includes(SET_UP)) continue;
    config.setupFiles = [SET_UP, ...config.setupFiles];
    (project.vite ?? project.server).config.server.fs.allow.push(__dirname);
  }
  if (vitest.config.sequence.seed === job.seed && vitest.config.sequence.shuffle) noteSeed(job.seed);
}

async function main() {
  const { parseCLI, startVitest } = await import(pathToFileURL(fromVitest.resolve("vitest/node")).href);
  const { filter, options } = parseCLI(["vitest", ...process.argv.slice(2)]);
  const { coverage: coverageFlags, exclude, reporter: reporterFlags, ...others } = options;
  const [coverage, reporter] = [new Coverage(coverageFlags), new Reporter()];
  const starter = {
    onInit(/** @type {any} */ vitest) {
      chooseFiles(vitest);
      adjustProjects(vitest);
      coverage.guard(vitest.coverageProvider);
    },
  };
  const plugin = {
    name: "aqe",
    enforce: "post",
    config(/** @type {any} */ config) {
      const test = (config.test ??= {});
      const named = reporterFlags ?? test.reporters ?? [];
      const own = job.task === "run" ? (Array.isArray(named) ? named : [named]) : [];
      hasOtherCauses ||= own.some((entry) => !PLAIN_REPORTERS.includes([entry].flat()[0]));
      test.reporters = [starter, reporter, ...(own.length > 0 ? own : ["dot"])];
      test.coverage = coverage.settings(test.coverage, path.resolve(test.root ?? config.root ?? "."));
      test.sequence = { seed: job.seed, ...test.sequence };
    },
  };
  const settings = {
    ...others,
    ...(exclude ? { cliExclude: [exclude].flat() } : {}),
    ...(filter.some((/** @type {string} */ word) => word.includes(":")) ? { includeTaskLocation: true } : {}),
    ...(job.workers ? { maxWorkers: job.workers, ...(major < 4 ? { minWorkers: 1 } : {}) } : {}),
    ...{ run: true, watch: false, ui: false, passWithNoTests: true, bail: 0 },
  };
  const vitest = await startVitest("test", filter, settings, { plugins: [plugin] });
  end(Boolean(process.exitCode), reporter.hasEnded && !hasOtherCauses && !coverage.hasFloors);
  await vitest.exit();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
