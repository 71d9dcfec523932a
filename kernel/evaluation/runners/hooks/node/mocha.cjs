// Listens to the runner's events, as a reporter does.
"use strict";

const { begin, describe, idOf, numbering, pathOf } = require("./record.cjs");

function patch(file) {
  const { prototype } = require(file);
  const { ui, loadFilesAsync, run } = prototype;
  let record = null;

  // The constructor calls this, before any test file is looked for.
  prototype.ui = function (...args) {
    record ??= begin("mocha");
    return ui.apply(this, args);
  };
  prototype.loadFilesAsync = function (...args) {
    let loading = "";
    this.suite.on("pre-require", (_, name) => (loading = name));
    return loadFilesAsync.apply(this, args).catch((error) => {
      record?.add("unloadable", pathOf(loading), describe(error));
      throw error;
    });
  };
  prototype.run = function (...args) {
    const own = record ?? begin("mocha");
    record = null;
    const runner = run.apply(this, args);
    if (own) listen(runner, own, this.options.dryRun);
    return runner;
  };
}

function listen(runner, record, isDryRun) {
  // With `--parallel` there is no plan, since only the workers know the tests.
  const [ids, pending, number] = [new Map(), new Set(), numbering()];
  const id = (runnable) => {
    const test = runnable.retriedTest?.() ?? runnable;
    if (!ids.has(test)) ids.set(test, number(idOf(test.file, test.titlePath())));
    return ids.get(test);
  };
  const add = (event, test, message) => {
    pending.delete(id(test));
    record.add(event, id(test), message);
  };
  runner.on("start", () => {
    const isChosen = (test) => runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
    runner.suite.eachTest((test) => isChosen(test) && pending.add(id(test)));
    record.plan([...pending]);
  });
  runner.on("pass", (test) => add(isDryRun ? "skipped" : "passed", test));
  runner.on("pending", (test) => add("skipped", test));
  runner.on("fail", (failed, error) => {
    // A hook that fails keeps the rest of its suite from running.
    const kept = [];
    if (failed.type === "hook") {
      failed.parent?.eachTest?.((test) => pending.has(id(test)) && kept.push(test));
    }
    for (const test of kept.length ? kept : [failed]) add("failed", test, describe(error));
  });
  runner.on("end", () => {
    record.end();
    record.release();
  });
}

module.exports = { patch };
