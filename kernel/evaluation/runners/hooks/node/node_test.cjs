// `node --test` starts a process for each file, and each keeps its own record. Only there can a
// file that ran no test, or exited early, be told from one that passed.
"use strict";

const { begin, describe, idOf, numbering, pathOf } = require("./record.cjs");

const MAIN = process.argv[1];
const FLAGS = `${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`;
const IS_ONE_PROCESS = /test-isolation[= ]none/.test(FLAGS);

let record = null;
let hasTests = false;
let hasFailure = false;

function beginFile() {
  record = begin("node:test");
  if (!record || !MAIN) return;
  let uncaught;
  let hasRunOut = false;
  process.on("uncaughtExceptionMonitor", (error) => (uncaught ??= error));
  process.on("beforeExit", () => (hasRunOut = true));
  process.on("exit", (code) => {
    if (code && !hasFailure) {
      record.add("unloadable", pathOf(MAIN), describe(uncaught ?? `It exited with ${code}.`));
    } else if (hasRunOut && !hasTests) {
      record.end();
    }
  });
}

function listen(stream) {
  if (IS_ONE_PROCESS) return;
  const isLauncher = new Error().stack.includes("internal/test_runner/runner");
  if (!isLauncher && !record) beginFile();
  const handle = isLauncher ? launcherHandler() : !hasTests && record && testHandler();
  if (!handle) return;
  hasTests ||= !isLauncher;
  const emit = stream.emit;
  stream.emit = function (...args) {
    handle(...args);
    return emit.apply(this, args);
  };
}

function launcherHandler() {
  const own = begin("node:test", { delegates: true });
  return own && ((type, data) => type === "test:plan" && data.nesting === 0 && own.end());
}

function testHandler() {
  const [running, reporting, pending] = [[], [], new Set()];
  const [numberPlanned, numberReported] = [numbering(), numbering()];
  const idIn = (parents, { nesting, name }) => idOf(MAIN, [...parents.slice(0, nesting), name]);

  return (type, data) => {
    if (type === "test:enqueue") {
      const id = numberPlanned(idIn(running, data));
      pending.add(id);
      record.plan([id]);
    } else if (type === "test:dequeue") {
      running[data.nesting] = data.name;
    } else if (type === "test:start") {
      reporting[data.nesting] = data.name;
    } else if (type === "test:pass" || type === "test:fail") {
      const id = numberReported(idIn(reporting, data));
      pending.delete(id);
      addResult(id, type === "test:pass", data);
    } else if (type === "test:plan" && data.nesting === 0) {
      // Among concurrent tests, the plan can name a wrong parent.
      for (const id of pending) record.add("dropped", id);
      record.end();
    }
  };
}

function addResult(id, hasPassed, { skip, todo, expectFailure, details }) {
  const error = details?.error;
  const message = hasPassed ? "" : describe(error?.cause ?? error);
  const isExcused = [skip, todo].some((mark) => mark !== undefined && mark !== false);
  hasFailure ||= !hasPassed && !isExcused;
  if (details?.type === "suite") {
    const isOwnFault = !hasPassed && !isExcused && error?.failureType !== "subtestsFailed";
    record.add(isOwnFault ? "unloadable" : isExcused ? "skipped" : "dropped", id, message);
  } else if (isExcused || (expectFailure && hasPassed)) {
    record.add("skipped", id);
  } else {
    record.add(hasPassed ? "passed" : "failed", id, message);
  }
}

module.exports = { beginFile, listen };
