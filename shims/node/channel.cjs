// The probe's two named pipes. `src/generate/probe/protocol.rs` has the messages, each a line of JSON.
"use strict";

const { openSync, readSync, writeSync } = require("node:fs");

const REPLY_MARK = "\x1e";
const { parse, stringify } = JSON;

class Channel {
  /** @param {{ requests: string, replies: string }} pipes */
  constructor(pipes) {
    this.input = openSync(pipes.requests, "r");
    this.output = openSync(pipes.replies, "w");
  }

  /** @param {any} message */
  reply(message) {
    let line = Buffer.from(`${REPLY_MARK}${stringify(message)}\n`);
    while (line.length > 0) line = line.subarray(writeSync(this.output, line));
  }

  /** Until aqe closes its end. */
  *requests() {
    const chunk = Buffer.alloc(1 << 16);
    let pending = Buffer.alloc(0);
    for (let length; (length = readSync(this.input, chunk)) > 0; ) {
      pending = Buffer.concat([pending, chunk.subarray(0, length)]);
      for (let end; (end = pending.indexOf("\n")) >= 0; pending = pending.subarray(end + 1)) yield parse(pending.toString("utf8", 0, end));
    }
  }
}

module.exports = { Channel };
