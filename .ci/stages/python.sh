# shellcheck shell=bash
# pip's three routes, the binding, and the benchmark's report.
source .ci/common.sh
retry "$python" -m pip install -q . -Csetup-args=-Dwerror=true
"$python" -m pytest -q tests/python
