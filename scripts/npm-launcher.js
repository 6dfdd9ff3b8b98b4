#!/usr/bin/env node
// @ts-check
// The codex-adapter command of the npm package. It starts the program in this platform's package.
"use strict";
const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const path = require("node:path");
const { isatty } = require("node:tty");

/** @type {{name: string, version: string}} */
const { name, version } = require(path.join(__dirname, "package.json"));
const platformPackage = `${name}-${process.platform}-${process.arch}`;

/**
 * @param {string} problem
 * @returns {never}
 */
function fail(problem) {
  console.error(`${name}: ${problem}`);
  console.error(`hint: run "npm install -g ./${platformPackage}-${version}.tgz" in the folder that has the release's files`);
  process.exit(1);
}

/** @returns {string} */
function findProgram() {
  let manifest;
  try {
    manifest = require.resolve(`${platformPackage}/package.json`);
  } catch {
    fail(`the package ${platformPackage} is not installed`);
  }
  const installed = require(manifest).version;
  if (installed !== version) fail(`${platformPackage} is at version ${installed}, and this command at ${version}`);
  return path.join(path.dirname(manifest), process.platform === "win32" ? `${name}.exe` : name);
}

const program = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
program.on("error", (error) => fail(error.message));
program.on("exit", (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : status ?? 1));

// A terminal sends Ctrl-C to the program too, and a second one could cut its clean-up short.
const inTerminal = isatty(0) || isatty(2);
process.on("SIGINT", () => inTerminal || program.kill("SIGINT"));
process.on("SIGTERM", () => program.kill("SIGTERM"));
process.on("SIGHUP", () => program.kill());
