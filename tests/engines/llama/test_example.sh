#!/usr/bin/env bash
# The example goes on from a prompt until its context is full: test_example.sh PROGRAM
set -euxo pipefail
output=$("$1" "$TOKPICK_GGUF" "$(printf ' one two three%.0s' {1..165})")
[[ $output == " one two three"*"The head served 0 steps." ]]
