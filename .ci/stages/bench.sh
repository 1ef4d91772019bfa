# shellcheck shell=bash
# The README's benchmark command, and that every peer runs and agrees. No time is judged.
source .ci/common.sh
mkdir -p "$work"
PYTHON=$python tools/bench.sh --html "$work/report.html" 2>&1 | tee "$work/report.txt"
(($(wc -l <"$work/report.txt") <= 70))
grep -q 'data:image/svg' "$work/report.html"

configure_with_peers
run_tests with-peers bench
"$python" -c 'import tokpick' 2>/dev/null || retry "$python" -m pip install -q .
"$python" bench/python_peers.py --rounds 1
