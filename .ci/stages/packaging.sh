# shellcheck shell=bash
# Each route into a C or C++ host, from outside the checkout.
source .ci/common.sh
"$python" -m pytest -n auto --durations 3 tests/hosts/packaging
