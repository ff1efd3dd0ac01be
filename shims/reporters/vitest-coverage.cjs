// The coverage settings of a vitest run: the project's own where it measures, and else aqe's.
"use strict";

const { existsSync } = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { emit, job, measures } = require("./channel.cjs");

const PROVIDERS = ["v8", "istanbul"];
const SOURCES = "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}";

/** @param {string} provider */
function isInstalled(provider) {
  const folders = createRequire(path.join(job.folder, "package.json")).resolve.paths("@vitest/coverage") ?? [];
  return !PROVIDERS.includes(provider) || folders.some((folder) => existsSync(path.join(folder, `@vitest/coverage-${provider}`)));
}

/** Patterns for all the package's source, so that files which no test imports count too. @param {string} root */
function allSource(root) {
  const folders = job.sourceFolders.map((/** @type {string} */ folder) => path.relative(root, folder)).filter((/** @type {string} */ inside) => !inside.startsWith(".."));
  return [SOURCES, ...folders.map((/** @type {string} */ folder) => path.join(folder, "**", SOURCES))];
}

class Coverage {
  hasFloors = false;
  isOwn = false;

  /** @param {any} flags What the command line says of coverage. */
  constructor(flags) {
    this.flags = flags;
  }

  /** @param {any} configured @param {string} root */
  settings(configured, root) {
    const own = { ...configured, ...this.flags, thresholds: { ...configured?.thresholds, ...this.flags?.thresholds } };
    this.isOwn = Boolean(own.enabled);
    if (!measures(this.isOwn)) return { ...configured, enabled: false };
    const provider = own.provider ?? PROVIDERS.find(isInstalled) ?? PROVIDERS[0];
    if (!isInstalled(provider)) {
      if (this.isOwn || job.measure === "always") {
        emit("missing", { package: `@vitest/coverage-${provider}` });
        process.exit(1);
      }
      emit("note", { text: `Coverage was not measured: @vitest/coverage-${provider} is not installed.` });
      return { ...configured, enabled: false };
    }
    const { thresholds, ...rest } = own;
    this.hasFloors = this.isOwn && job.isWhole && Object.keys(thresholds).length > 0;
    return {
      // A floor is the project's figure, of the files that the project counts.
      ...(this.hasFloors ? { thresholds } : job.isWhole ? { include: allSource(root) } : { all: false }),
      ...rest,
      enabled: true,
      provider,
      reporter: [["lcovonly", { projectRoot: job.folder }]],
      reportOnFailure: true,
      reportsDirectory: path.join(job.coverage, "vitest"),
    };
  }

  /** A measurement that only aqe wants must not fail the run. @param {any} provider */
  guard(provider) {
    for (const method of provider && !this.isOwn && job.measure !== "always" ? ["generateCoverage", "reportCoverage"] : []) {
      const original = provider[method]?.bind(provider);
      if (!original) continue;
      provider[method] = async (/** @type {any[]} */ ...passed) => {
        try {
          return await original(...passed);
        } catch (error) {
          emit("note", { text: `Coverage was not measured: ${String(error).split("\n")[0]}` });
        }
      };
    }
  }
}

module.exports = { Coverage };
