// For all of the project's JavaScript. Run from the repository's root, with --config.
import { createRequire } from "node:module";
import process from "node:process";

// The recommended rules, from the ESLint that is running, so that no other package is needed.
const { builtinRules } = createRequire(process.argv[1])("eslint/use-at-your-own-risk");
const recommended = [...builtinRules].filter(([, rule]) => rule.meta.docs.recommended);

const GLOBALS = `cancelAnimationFrame console document Event fetch Option performance
  requestAnimationFrame setTimeout TextDecoder TextEncoder URL WebAssembly`.split(/\s+/);

export default [
  {
    languageOptions: { globals: Object.fromEntries(GLOBALS.map((name) => [name, "readonly"])) },
    rules: {
      ...Object.fromEntries(recommended.map(([name]) => [name, "error"])),
      eqeqeq: ["error", "always", { null: "ignore" }],
      "max-len": ["error", 100],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
