#!/usr/bin/env bash
# Installs the test runners, then checks the package's types and style, and runs its tests.
# The tests start the `wiretape` of the repository's .venv, or else the one on PATH.
set -euo pipefail
cd "$(dirname "$0")"

WIRETAPE_HOME=$(mktemp -d)
trap 'rm -rf "$WIRETAPE_HOME" npm-shrinkwrap.json' EXIT
export WIRETAPE_HOME
export PATH="$PWD/node_modules/.bin:$PWD/../../.venv/bin:$PATH"

status=0
checks=()
start() {
  "$@" &
  checks+=($!)
}
run_tests() {
  node --test --test-reporter=spec "$@"
}

# npm uses one core, so the tests that need no package run beside it.
start run_tests test/units.test.mjs test/node-test.test.mjs test/sharing.test.mjs

# The lock file names no registry, so npm would first fetch the whole history of each package to learn
# where its file is. That doubles the time. It prefers this copy, which has the addresses filled in.
node test/lock-with-addresses.mjs "$(npm config get registry)" >npm-shrinkwrap.json
npm ci --ignore-scripts --prefer-offline --no-audit --no-fund || status=1
rm npm-shrinkwrap.json

if [ "$status" = 0 ]; then
  start run_tests test/vitest.test.mjs
  start run_tests test/jest.test.mjs
  start tsc
  start eslint src test ./*.mjs
fi
for check in "${checks[@]}"; do
  wait "$check" || status=1
done
exit "$status"
