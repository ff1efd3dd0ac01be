// Code that may neither import nor require gets Node's modules by this function, which came only with Node 20.16.
"use strict";

process.getBuiltinModule ??= require;
