# shellcheck shell=bash
# The README's test command, as a user runs it.
tools/test.sh --timeout-multiplier 10
