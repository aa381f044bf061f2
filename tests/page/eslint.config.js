import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    // The page's scripts share one scope, which eslint cannot see; tsc checks the names in it.
    files: ["src/report/html/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  {
    files: ["tests/page/*.js"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
