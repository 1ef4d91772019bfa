#!/usr/bin/env bash
# Builds the package, and prints its speed under node as Markdown.
set -euo pipefail
cd "$(dirname "$0")"
built=$(mktemp)
trap 'rm "$built"' EXIT

../scripts/build.sh
../scripts/cc.sh -O3 -nostdlib -Wl,--no-entry,--import-memory read.c -o "$built"
node speed.js "$built"
