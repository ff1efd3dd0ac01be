// Put before an instrumented module by `aqe test verify`, so it may neither import nor export.
// It notes what the tests reach. Each copy of the test file switches on one mutant.
{
  const { appendFileSync } = process.getBuiltinModule("node:fs");
  const shared = /** @type {any} */ (globalThis);
  const trace = "AQE_TRACE";
  // aqe sets this once it knows how many statements the unchanged code runs.
  const limit = Number(process.env.AQE_STEPS);
  const seen = new Set();
  let [steps, counted] = [0, -1];
  const note = (/** @type {string} */ line) => {
    if (shared._aqe_mutant === undefined && !seen.has(line) && seen.add(line)) appendFileSync(trace, `${line}\n`);
  };
  shared._aqe_s = (/** @type {number} */ point) => {
    note(`p${point}`);
    if (counted !== shared._aqe_mutant) [steps, counted] = [0, shared._aqe_mutant];
    steps += 1;
    if (counted === undefined && steps % 1e5 === 0) note(`s${steps / 1e5}`);
    if (counted !== undefined && steps > limit) throw new Error("the mutant does not end");
  };
  shared._aqe_b = (/** @type {number} */ point, /** @type {any} */ value) => (note(`p${value ? point : point + 1}`), value);
  shared._aqe_n = shared._aqe_l = shared._aqe_r = (/** @type {number} */ _, /** @type {any} */ value) => value;
  shared._aqe_m = (/** @type {number} */ mutant) => (note(`m${mutant}`), mutant === shared._aqe_mutant);
}
