#!/usr/bin/env bash
# For .ci/run: runs the named stages in turn, and adds a line for each to the summary.
set -euo pipefail
# shellcheck source=.ci/common.sh
source .ci/common.sh

# Adds up the totals that Meson and pytest printed.
count_tests() {
    awk '/^Ok: / { n["passed"] += $2 }
         /^Skipped: / { n["skipped"] += $2 }
         /^(Fail|Timeout): / { n["failed"] += $2 }
         / (passed|failed).* in [0-9.]+s/ {
             gsub(",", "")
             for (i = 2; i <= NF; i++) n[$i] += $(i - 1)
         }
         END {
             if (n["passed"] + n["failed"])
                 printf "%d tests passed, %d failed, %d skipped", n["passed"], n["failed"], n["skipped"]
         }'
}

# The lines in which Meson, cmocka, pytest, unittest, node and cargo tell of a skip, less the expected.
unexpected_skips() {
    grep -E '\bSKIP(PED)?\b|\(skipped=|^ℹ skipped [1-9]|\.\.\. ignored' |
        grep -vEf <(grep -vE '^(#|$)' .ci/expected-skips.txt)
}

status=0
for stage; do
    start=$SECONDS result=passed log=$work/$stage.log
    bash -euo pipefail ".ci/stages/$stage.sh" </dev/null 2>&1 | tee "$log" |
        sed -u "s/^/$stage: /" || { result=FAILED status=1; }
    if skips=$(unexpected_skips <"$log"); then
        printf 'Skipped, and not in .ci/expected-skips.txt:\n%s\n' "$skips" >>"$log"
        result=FAILED status=1
    fi
    printf '%-13s %s %4d s  %s\n' "$stage" $result $((SECONDS - start)) "$(count_tests <"$log")" |
        tee -a "$summary"
    [[ $stage != install || $result == passed ]] || break
done
exit $status
