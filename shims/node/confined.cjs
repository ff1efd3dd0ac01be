// Preloaded into a framework that aqe has confined: supplies what it would otherwise miss there.
"use strict";

// Code that may neither import nor require gets Node's modules by this function, which came only with Node 20.16.
process.getBuiltinModule ??= require;

// Node's own function reads `/proc`, which the sandbox hides. A worker of vitest 2 would die of that unnoticed.
process.memoryUsage = Object.assign(
  () => {
    const heap = require("node:v8").getHeapStatistics();
    const sizes = { heapTotal: heap.total_heap_size, heapUsed: heap.used_heap_size, external: heap.external_memory };
    return { ...sizes, rss: heap.total_physical_size, arrayBuffers: 0 };
  },
  { rss: () => process.memoryUsage().rss },
);
