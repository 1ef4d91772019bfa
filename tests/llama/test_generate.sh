#!/usr/bin/env bash
# The example writes sense, and holds back its stop string: test_generate.sh PROGRAM
set -euo pipefail
generate=("$1" -m "$TOKPICK_GGUF" --threads 1 --prompt "1, 2, 3, 4, 5,")
[[ $("${generate[@]}" -t 0 --stop ", 9") == " 6, 7, 8" ]]
"${generate[@]}" --speed -n 6 | grep "tokpick, direct"
