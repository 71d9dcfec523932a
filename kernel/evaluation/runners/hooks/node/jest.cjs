// `runCLI` is the whole run. `addResult` is given each file's results, whatever the reporters are.
"use strict";

const { createRequire } = require("module");
const { begin, describe, idOf, numbering, pathOf } = require("./record.cjs");

let record = null;

function patch(core) {
  wrapExport(createRequire(core).resolve("@jest/test-result"), "addResult", recordingFile);
  wrapExport(core, "runCLI", recordingRun);
}

// Jest's exports cannot be assigned to, so the module gets new ones.
function wrapExport(file, name, wrap) {
  const exported = require(file);
  const properties = Object.getOwnPropertyDescriptors(exported);
  properties[name] = { value: wrap(exported[name]), enumerable: true };
  require.cache[file].exports = Object.defineProperties({}, properties);
}

const recordingRun = (runCLI) => (argv, ...rest) => {
  const runsTests = !(argv.listTests || argv.showConfig || argv.clearCache);
  const own = runsTests && begin("jest");
  if (!own) return runCLI(argv, ...rest);
  record = own;
  return runCLI(argv, ...rest)
    .then((outcome) => {
      if (!outcome.results.wasInterrupted) own.end();
      return outcome;
    })
    .finally(() => {
      record = null;
      own.release();
    });
};

const recordingFile = (addResult) => (all, file) => {
  if (record) addFile(file);
  return addResult(all, file);
};

function addFile({ testFilePath, testExecError, testResults, failureMessage }) {
  if (testExecError) {
    const error = testExecError.message ? testExecError : failureMessage;
    record.add("unloadable", pathOf(testFilePath), describe(error));
  }
  const number = numbering();
  for (const { ancestorTitles, title, status, failing, failureMessages } of testResults) {
    const id = number(idOf(testFilePath, [...ancestorTitles, title]));
    if (status === "failed") record.add("failed", id, describe(failureMessages[0] ?? ""));
    else record.add(status === "passed" && !failing ? "passed" : "skipped", id);
  }
}

module.exports = { patch };
