#!/usr/bin/env bash
# The example goes on from a prompt, and ends: test_example.sh PROGRAM
set -euxo pipefail
output=$("$1" "$TOKPICK_GGUF" "$(printf '%d, ' {1..79})80," 2>/dev/null)
[[ $output == " 81, 82,"*"The head served "*" steps." ]]
