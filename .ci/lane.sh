#!/usr/bin/env bash
# For .ci/run: runs the named stages in turn, and adds a line for each to the summary.
set -euo pipefail
# shellcheck source=.ci/common.sh
source .ci/common.sh

status=0
for stage; do
    start=$SECONDS
    result=passed
    bash -euo pipefail ".ci/stages/$stage.sh" </dev/null 2>&1 | tee "$work/$stage.log" |
        sed -u "s/^/$stage: /" || { result=FAILED status=1; }
    counts=$(count_tests <"$work/$stage.log")
    printf '%-13s %s %4d s  %s\n' "$stage" $result $((SECONDS - start)) "$counts" | tee -a "$summary"
    [[ $stage != install || $result == passed ]] || break
done
exit $status
