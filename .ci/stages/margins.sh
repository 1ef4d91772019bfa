# shellcheck shell=bash
# Each pruning bound, loosened past its budget, must fail its test.
source .ci/common.sh
"$python" tests/bounds/loosen_margins.py --work "$work/margins"
