// Runs the project's Cypress with aqe's reporter, in place of the script's own choice of reporter and specs.
"use strict";

const Module = require("node:module");
const { end, job } = require("./channel.cjs");

const own = process.argv.slice(2).filter((word, at) => at > 0 || word !== "run");
// Of two flags, Cypress takes the later.
const ours = [`--reporter=${job.reporter}`, ...(job.files ? [`--spec=${job.files.join(",")}`] : [])];
process.argv = [process.argv[0], job.program, "run", ...own, ...ours];
// The reporter sees one spec at a time, and nothing of a browser that fails between them.
process.on("exit", (code) => end(code !== 0, false));
Module.runMain();
