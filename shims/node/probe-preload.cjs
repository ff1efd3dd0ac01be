// Preloaded into the framework that hosts the probe, so that no library can take a function before the guard has wrapped it.
"use strict";

require("./confined.cjs");
const fs = require("node:fs");
const { isMainThread } = require("node:worker_threads");
const { Environment } = require("./environment.cjs");
const { Guard } = require("./guard.cjs");
const { pretend } = require("./machine.cjs");
const { Probe } = require("./probe.cjs");

if (isMainThread) {
  const settings = JSON.parse(fs.readFileSync(process.env.AQE_SETTINGS ?? "", "utf8"));
  const guard = new Guard(settings);
  const environment = new Environment(guard);
  const { writeSync } = fs;
  const kill = process.kill.bind(process);
  pretend(settings.machine);
  guard.watchModules(true);
  environment.watch(process);

  /** The test file calls this. A failure ends the process, and aqe starts another. @param {import("./modules.cjs").TestFile} test */
  const serve = async (test) => {
    try {
      await new Probe(settings, guard, environment, test).serve();
    } catch (error) {
      writeSync(2, `${/** @type {Error} */ (error)?.stack ?? error}\n`);
    }
    guard.armed = false;
    kill(process.pid, "SIGKILL");
  };
  // A built-in module is all that a test under jest shares with the process.
  Reflect.set(fs, "_aqe", { serve });
}
