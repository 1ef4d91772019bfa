#!/usr/bin/env bash
# Installs what is missing, builds, and prints the throughput report. Arguments go to tokpick-bench.
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
exec "$build/bench/tokpick-bench" "$@"
