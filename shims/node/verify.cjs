// Preloaded into a framework that verifies generated tests: records what the code under test still attempts.
"use strict";

const { appendFileSync, readFileSync } = require("node:fs");
const { Guard } = require("./guard.cjs");

const settings = JSON.parse(readFileSync(process.env.AQE_VERIFY ?? "", "utf8"));

class TestGuard extends Guard {
  /** @override @param {string} effect @param {string} target @param {string} file */
  refuse(effect, target, file = "") {
    // The framework has its own reasons to start processes.
    if (this.callers().some((caller) => caller.includes(`/${settings.source}`))) super.refuse(effect, target, file);
  }
}

const guard = new TestGuard({ ...settings, hidden: [] });
guard.onAttempt = (/** @type {{ name: string }} */ attempt) => appendFileSync(settings.attempts, `${attempt.name}\n`);
guard.install(false);
guard.armed = true;
