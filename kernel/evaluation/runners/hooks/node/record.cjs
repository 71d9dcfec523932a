// Writes what a runner does, line by line, in the format that `runners/records.py` reads.
"use strict";

// Taken now, since a test may replace them.
const { openSync, writeSync } = require("fs");
const { join, relative } = require("path");
const { fileURLToPath } = require("url");
const { stringify } = JSON;

const PROJECT = process.env.OOO_TEST_PROJECT || process.cwd();
const LONGEST_MESSAGE = 12000;
const FRAME = /^ +at (?:async )?(?:.*? \()?(.+?):(\d+):\d+\)?$/gm;

// Null for a runner inside another, which knows that by the missing variable. A runner that only
// starts other processes, each of which keeps a record, leaves the variable to them.
function begin(runner, { delegates = false } = {}) {
  const folder = process.env.OOO_TEST_RECORDS;
  if (!folder) return null;
  let file;
  try {
    file = openSync(join(folder, `${process.pid}-${process.hrtime.bigint()}.jsonl`), "wx");
  } catch {
    return null;
  }
  const write = (fields) => {
    try {
      writeSync(file, `${stringify(fields)}\n`);
    } catch {
      // A full disk shows as a run that did not end.
    }
  };
  if (!delegates) delete process.env.OOO_TEST_RECORDS;
  write({ event: "begin", runner });
  return {
    plan: (ids) => write({ event: "planned", ids }),
    add: (event, id, message = "") => write({ event, id, message }),
    end: () => write({ event: "end" }),
    release: () => Object.assign(process.env, { OOO_TEST_RECORDS: folder }),
  };
}

function pathOf(file) {
  return relative(PROJECT, file.startsWith("file:///") ? fileURLToPath(file) : file);
}

function idOf(file, titles) {
  return `${file ? `${pathOf(file)}::` : ""}${titles.join(" > ")}`;
}

// Tests may share a title. The second of them is "title (2)".
function numbering() {
  const counts = new Map();
  return (id) => {
    counts.set(id, (counts.get(id) ?? 0) + 1);
    return counts.get(id) > 1 ? `${id} (${counts.get(id)})` : id;
  };
}

// An error, or the text of one: its message, and the first and the last place in the project.
function describe(error) {
  try {
    return describeError(error);
  } catch {
    return "It threw a value that cannot be shown.";
  }
}

function describeError(error) {
  const stack = String(error?.stack ?? error?.message ?? error);
  const places = [...stack.matchAll(FRAME)]
    .filter(([, file]) => !/^node:|node_modules\/|<anonymous>/.test(file))
    .map(([, file, line]) => `at ${pathOf(file)}:${line}`)
    .filter((place) => !place.startsWith("at ../"));
  const head = stack.split(/\n\s+at /, 1)[0].trim();
  const text = !error?.message || head.includes(String(error.message).trim()) ? head : error.message;
  const ends = new Set([...places.slice(0, 1), ...places.slice(-1)]);
  return [String(text).slice(0, LONGEST_MESSAGE), ...ends].join("\n");
}

module.exports = { begin, describe, idOf, numbering, pathOf };
