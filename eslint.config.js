import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

// report/bundle.py inlines the modules into one script, and supports only this subset of module syntax.
const UNSUPPORTED_MODULE_SYNTAX = [
  "ImportDefaultSpecifier",
  "ImportNamespaceSpecifier",
  "ImportExpression",
  "ExportDefaultDeclaration",
  "ExportAllDeclaration",
  "ExportSpecifier",
  "ExportNamedDeclaration > VariableDeclaration[kind!='const']",
];

export default defineConfig([
  { ignores: ["*", "!src", "src/footpath/tracker", "src/footpath/report/page/d3"] },
  {
    files: ["src/footpath/report/page/script/**/*.js"],
    extends: [js.configs.recommended],
    languageOptions: { globals: { ...globals.browser, d3: "readonly" } },
    rules: {
      eqeqeq: ["error", "smart"],
      "prefer-const": "error",
      "no-restricted-syntax": ["error", ...UNSUPPORTED_MODULE_SYNTAX],
      // Text from a log must never be parsed as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "html"].map((property) => ({ property })),
      ],
      // A missing import or parameter would otherwise resolve to one of these.
      "no-restricted-globals": [
        "error",
        "name",
        "status",
        "event",
        "open",
        "close",
        "top",
        "length",
        "screen",
      ],
    },
  },
]);
