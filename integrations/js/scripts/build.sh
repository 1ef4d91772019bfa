#!/usr/bin/env bash
# Writes dist/tokpick.wasm and the types of its parameters.
set -euo pipefail
cd "$(dirname "$0")/.."
root=../..
sources=$(mktemp -d)
trap 'rm -r "$sources"' EXIT

"$root/tools/amalgamate.py" "$sources"
mkdir -p dist
# Only the functions that src/ calls are exported, so the linker drops the rest of the library.
exports=$(grep -ohE '\bc\.[a-z_]+' src/*.js | sort -u | sed 's/^c./,--export=/' | tr -d '\n')
# The stack comes first, so that an overflow traps. Below 2 GiB, no pointer reads as negative.
scripts/cc.sh -mexec-model=reactor -std=c11 -O3 -Wall -Wextra -s \
    -Wl,--stack-first,-z,stack-size=131072,--max-memory=2147483648"$exports" \
    -I"$sources" "$sources/tokpick.c" glue.c -o dist/tokpick.wasm

node scripts/params-types.js >dist/params.d.ts
cp "$root/LICENSE" LICENSE
cp "$root/docs/javascript.md" README.md
