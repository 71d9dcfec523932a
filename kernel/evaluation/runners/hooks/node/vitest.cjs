// A reporter on the command line would replace the project's own, so the class itself is patched.
"use strict";

const { existsSync, readdirSync, realpathSync } = require("fs");
const { join } = require("path");
const { pathToFileURL } = require("url");
const { begin, describe, idOf, numbering, pathOf } = require("./record.cjs");

// The import ends before the command's own import of the same file does, which begins later.
function patch(program) {
  const home = existsSync(program) && /^(.*\/vitest)\/vitest\.mjs$/.exec(realpathSync(program));
  const chunks = home && join(home[1], "dist", "chunks");
  if (!chunks || !existsSync(chunks)) return;
  const name = readdirSync(chunks).find((each) => /^cli-api\..*\.js$/.test(each));
  if (!name) return;
  import(pathToFileURL(join(chunks, name)).href).then(
    (exported) => {
      const found = Object.values(exported).find(isVitest);
      if (found) patchClass(found);
      else patchFirstInstance();
    },
    () => {}, // The command fails in the same way, and says why.
  );
}

// Version 2 does not export the class. Its constructor is about to run, and sets `mode` first.
function patchFirstInstance() {
  Object.defineProperty(Object.prototype, "mode", {
    configurable: true,
    set(value) {
      const plain = { value, writable: true, enumerable: true, configurable: true };
      Object.defineProperty(this, "mode", plain);
      if (!isVitest(this.constructor)) return;
      delete Object.prototype.mode;
      patchClass(this.constructor);
    },
  });
}

function isVitest(value) {
  return value?.name === "Vitest" && value.prototype?.start;
}

function patchClass({ prototype }) {
  const { start, report } = prototype;
  const reported = new WeakSet();
  let record = null;
  prototype.start = function (...args) {
    const own = begin("vitest");
    if (!own) return start.apply(this, args);
    record = own;
    return start.apply(this, args).finally(() => {
      for (const file of this.state.getFiles()) if (!reported.has(file)) addFile(own, file);
      own.end();
      own.release();
    });
  };
  // From version 3. These keep what is known if the run is ended from outside.
  prototype.report = function (name, ...args) {
    if (record && name === "onTestModuleCollected") record.plan([...testsIn(args[0].task).keys()]);
    if (record && name === "onTestModuleEnd") {
      reported.add(args[0].task);
      addFile(record, args[0].task);
    }
    return report.call(this, name, ...args);
  };
}

// By id, each test with the error of a suite around it, as when `beforeAll` has failed.
function testsIn(file) {
  const [tests, number] = [new Map(), numbering()];
  const visit = (suite, titles, outerError) => {
    const suiteError = suite.result?.errors?.[0] ?? outerError;
    for (const task of suite.tasks) {
      if (task.tasks) visit(task, [...titles, task.name], suiteError);
      else tests.set(number(idOf(file.filepath, [...titles, task.name])), { task, suiteError });
    }
  };
  visit(file, []);
  return tests;
}

function addFile(record, file) {
  const tests = testsIn(file);
  if (!tests.size && file.result?.state === "fail") {
    record.add("unloadable", pathOf(file.filepath), describe(file.result.errors?.[0] ?? ""));
  }
  record.plan([...tests.keys()]);
  for (const [id, { task, suiteError }] of tests) {
    const state = task.result?.state ?? task.mode;
    if (state === "fail") record.add("failed", id, describe(task.result.errors?.[0] ?? ""));
    else if (suiteError && task.result) record.add("failed", id, describe(suiteError));
    else if (state === "pass") record.add(task.fails ? "skipped" : "passed", id);
    else if (state === "skip" || state === "todo") record.add("skipped", id);
  }
}

module.exports = { patch };
