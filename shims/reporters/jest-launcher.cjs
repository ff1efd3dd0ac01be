// Runs the project's jest on the script's own command line, and changes its settings once it has resolved them.
"use strict";

const Module = /** @type {any} */ (require("node:module"));
const path = require("node:path");
const { bothPatterns, emit, end, job, measures, noteSeed } = require("./channel.cjs");

/** Those that only print. Any other may have a say in the verdict. */
const PRINTING_REPORTERS = ["default", "summary", "github-actions", "agent"];

let hasOtherCauses = false;
/** @type {string[]} */
let loads = [];
/** @type {string[]} */
const listed = [];

/** The files that every test of a project may load without importing them. @param {any} config */
const loadedFor = (config) => [
  ...[config.setupFiles, config.setupFilesAfterEnv, config.snapshotSerializers].flat(),
  ...[config.globalSetup, config.globalTeardown, config.testEnvironment, config.resolver, config.snapshotResolver, config.runner],
  ...[config.transform, config.moduleNameMapper].flatMap((pairs) => (Array.isArray(pairs) ? pairs.flatMap((pair) => pair[1]) : [])),
];

/** Only the global settings change, since the others are part of the key of jest's cache. @param {any} own @param {any} argv */
function adjusted(own, argv) {
  const collectCoverage = measures(own.collectCoverage);
  const keepsFloors = collectCoverage && own.collectCoverage && job.isWhole;
  const reporters = job.task === "run" ? (own.reporters ?? []).filter((/** @type {any} */ reporter) => !PRINTING_REPORTERS.includes([reporter].flat()[0])) : [];
  const seed = "seed" in own && argv.seed === undefined ? job.seed : own.seed;
  if (own.randomize) noteSeed(seed);
  hasOtherCauses = Boolean(reporters.length > 0 || (keepsFloors && own.coverageThreshold) || own.globalTeardown || own.testResultsProcessor);
  return Object.freeze({
    ...own,
    ...(job.workers ? { maxWorkers: job.workers, runInBand: job.workers === 1 } : {}),
    ...(job.task === "listFiles" ? { globalSetup: undefined, globalTeardown: undefined } : {}),
    bail: 0,
    collectCoverage,
    coverageDirectory: job.coverage,
    coverageReporters: [["lcovonly", { projectRoot: job.folder }]],
    coverageThreshold: keepsFloors ? own.coverageThreshold : undefined,
    passWithNoTests: true,
    reporters: [...reporters, [path.join(__dirname, "jest.cjs"), {}]],
    seed,
    testNamePattern: bothPatterns(own.testNamePattern) || undefined,
    testTimeout: job.timeout ?? own.testTimeout,
    verbose: false,
    watchman: own.watchman && !job.isConfined,
  });
}

/** @param {any} config The package `jest-config`. */
const hookedConfig = (config) => ({
  ...config,
  async readConfigs(/** @type {any} */ argv, /** @type {any[]} */ ...rest) {
    const read = await config.readConfigs(argv, ...rest);
    loads = [read.globalConfig, ...read.configs].flatMap(loadedFor).filter((file) => typeof file === "string");
    return { ...read, globalConfig: adjusted(read.globalConfig, argv) };
  },
});

/** @param {any} core The package `@jest/core`. */
function hookedCore(core) {
  const { getTestPaths } = core.SearchSource.prototype;
  const chosen = job.files && new Set(job.files);
  core.SearchSource.prototype.getTestPaths = async function (/** @type {any[]} */ ...passed) {
    const found = await getTestPaths.apply(this, passed);
    for (const test of found.tests) listed.push(test.path);
    return { ...found, tests: found.tests.filter((/** @type {any} */ test) => job.task !== "listFiles" && (chosen?.has(test.path) ?? true)) };
  };
  return {
    ...core,
    async runCLI(/** @type {any} */ argv, /** @type {string[]} */ projects) {
      const outcome = await core.runCLI({ ...argv, watch: false, watchAll: false }, projects);
      const { success, snapshot } = outcome.results;
      const obsolete = snapshot.unchecked + snapshot.filesRemoved;
      if (!success && obsolete > 0) console.error(`${obsolete} snapshots are obsolete. \`aqe run -- -u\` removes them.`);
      if (job.task === "listFiles") emit("files", { files: listed, loads });
      end(!success || Boolean(process.exitCode), !hasOtherCauses && obsolete === 0 && !process.exitCode);
      return outcome;
    },
  };
}

/** @type {Record<string, (loaded: any) => any>} */
const HOOKS = { "jest-config": hookedConfig, "@jest/core": hookedCore };
const hooked = new Map();
const load = Module._load;
Module._load = function (/** @type {string} */ request, /** @type {any[]} */ ...rest) {
  const loaded = load.call(this, request, ...rest);
  if (!Object.hasOwn(HOOKS, request)) return loaded;
  if (!hooked.has(loaded)) hooked.set(loaded, Object.defineProperty(HOOKS[request](loaded), "__esModule", { value: true }));
  return hooked.get(loaded);
};

require("./jest-worker.cjs");
process.execArgv.push(`--require=${require.resolve("./jest-worker.cjs")}`);
// react-scripts watches for changes unless it is told not to.
if (!/\/jest(-cli)?\/bin\//.test(job.program)) process.argv.push("--watchAll=false");
process.argv[1] = job.program;
Module.runMain();
