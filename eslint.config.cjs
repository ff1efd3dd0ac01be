"use strict";

const js = require("@eslint/js");
const globals = require("globals");
const typescript = require("typescript-eslint");

module.exports = [
  { ignores: ["target"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { "no-unused-vars": ["error", { argsIgnorePattern: "^_" }] } },
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
];
