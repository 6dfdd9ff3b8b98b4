// @ts-check
// ESLint's recommended rules for the project's JavaScript. lint-scripts runs it from the root of the checkout.
"use strict";
const { createRequire } = require("node:module");

const requireTool = createRequire(`${__dirname}/../.cache/linters/`);
const globals = requireTool("globals");
const page = "internal/app/dashboard/page/**";

module.exports = [
  requireTool("@eslint/js").configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: [`${page}/*.js`], languageOptions: { globals: globals.browser } },
  { ignores: [page], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
