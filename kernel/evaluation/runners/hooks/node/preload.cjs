// Every Node that a check starts loads this. It patches a test runner once that is loaded, and
// wraps nothing that could show in a stack trace of another program.
"use strict";

const Module = require("module");
const { Readable } = require("stream");

const PATCHED_FILES = [
  [/\/@jest\/core\/build\/(index|jest)\.js$/, "./jest.cjs"],
  [/\/mocha\/lib\/mocha\.c?js$/, "./mocha.cjs"],
];

function watchRequires() {
  const findPath = Module._findPath;
  const seen = new Set();
  Module._findPath = function (...args) {
    const file = findPath.apply(this, args);
    const match = file && PATCHED_FILES.find(([pattern]) => pattern.test(file));
    if (match && !seen.has(file)) {
      seen.add(file);
      require(match[1]).patch(file);
    }
    return file;
  };
}

// node:test has no way to add a reporter without replacing the user's. Its events pass through a
// stream of an internal class, and every stream sets this property when it is made.
function watchStreams() {
  Object.defineProperty(Readable.prototype, "_readableState", {
    configurable: true,
    set(value) {
      const plain = { value, writable: true, enumerable: true, configurable: true };
      Object.defineProperty(this, "_readableState", plain);
      if (this.constructor?.name === "TestsStream") require("./node_test.cjs").listen(this);
    },
  });
}

if (process.env.OOO_TEST_RECORDS && require("worker_threads").isMainThread) {
  watchRequires();
  watchStreams();
  if (process.env.NODE_TEST_CONTEXT) require("./node_test.cjs").beginFile();
  if (/vitest/.test(process.argv[1] ?? "")) require("./vitest.cjs").patch(process.argv[1]);
}
