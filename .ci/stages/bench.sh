# shellcheck shell=bash
# The README's benchmark command, and that every peer runs and agrees. No time is judged.
source .ci/common.sh
PYTHON=$python tools/bench.sh --html "$work/report.html" 2>&1 | tee "$work/report.txt"
(($(wc -l <"$work/report.txt") <= 42))
grep -q 'data:image/svg' "$work/report.html"

configure_native
run_tests native bench
install_package
"$python" bench/python_peers.py --rounds 1
