# shellcheck shell=bash
# The README's benchmark command, and that every peer runs and agrees. No time is judged.
source .ci/common.sh
tools/bench.sh >"$work/table.txt"
grep -A 21 '^gpt2: ' "$work/table.txt"

configure_with_peers
run_tests with-peers bench
"$python" -c 'import tokpick' 2>/dev/null || retry "$python" -m pip install -q .
"$python" bench/python_peers.py --rounds 1
