// The globals that the code under test sees. jest gives each test file its own, while the shims and Node's modules keep the process's.
"use strict";

const { types } = require("node:util");

/** @type {{ global: any }} */
const realm = { global: globalThis };

/** The built-in class of that name, in both realms. @param {string} name @returns {any[]} */
const builtIn = (name) => [realm.global[name], Reflect.get(globalThis, name)].filter(Boolean);

/** `instanceof` a built-in class. @param {any} value @param {string} name */
const isA = (value, name) => builtIn(name).some((kind) => value instanceof kind);

/** Whether it is of that built-in class itself, and not of a subclass. @param {any} value @param {string} name */
const isExactly = (value, name) => builtIn(name).some((kind) => Object.getPrototypeOf(value) === kind.prototype);

/** @param {any} value */
const isPlain = (value) => isExactly(value, "Object");

/** @param {any} value */
const isError = (value) => types.isNativeError(value) || isA(value, "Error");

module.exports = { builtIn, isA, isError, isExactly, isPlain, realm };
