import js from "@eslint/js";

export default [
  js.configs.recommended,
  { files: ["src/**/*.js"], languageOptions: { sourceType: "commonjs" } },
  {
    rules: {
      eqeqeq: "error",
      "no-unused-vars": ["error", { varsIgnorePattern: "^_$" }],
      "no-var": "error",
      "prefer-const": "error",
      // tsc checks names, and knows Node's globals.
      "no-undef": "off",
    },
  },
];
