// Pretends to be another machine, so that what depends on it shows as a difference. The locale comes by a variable.
"use strict";

const os = require("node:os");
const { isMainThread } = require("node:worker_threads");

/** @typedef {{ now: number, cores: number, umask: number, host: string, user: string }} Machine */

/** @param {Machine} machine */
function pretend({ now, cores, umask, host, user }) {
  // A worker thread shares the process's, and may not set it.
  if (isMainThread) process.umask(umask);
  const core = { model: "example", speed: 1000, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } };
  // Libraries choose by the major version, so only the last part differs.
  Object.defineProperty(process, "version", { value: process.version.replace(/\d+$/, String(90 + cores)) });
  const { userInfo } = os;
  Object.assign(os, {
    availableParallelism: () => cores,
    cpus: () => Array(cores).fill(core),
    hostname: () => host,
    release: () => `6.0.${cores}`,
    totalmem: () => cores * 2 ** 31,
    userInfo: () => ({ ...userInfo(), username: user }),
  });
  pretendDate(Intl, now);
}

/** Without a date these read a clock of their own, which fake timers may leave alone. @param {typeof Intl} intl @param {number} now */
function pretendDate(intl, now) {
  const { prototype } = intl.DateTimeFormat;
  const { get } = Object.getOwnPropertyDescriptor(prototype, "format") ?? {};
  const { formatToParts } = prototype;
  Object.defineProperty(prototype, "format", {
    get() {
      return (date = now * 1000) => get?.call(this)(date);
    },
  });
  prototype.formatToParts = function (date = now * 1000) {
    return formatToParts.call(this, date);
  };
}

module.exports = { pretend, pretendDate };
