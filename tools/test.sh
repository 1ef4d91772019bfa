#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to `meson test`.
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
exec meson test -C "$build" --print-errorlogs "$@"
