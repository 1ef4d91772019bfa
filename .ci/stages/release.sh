# shellcheck shell=bash
# The released commit, built from git history, against the present code on seeded scenarios.
source .ci/common.sh
"$python" tests/release/compare.py --work "$work/release"
