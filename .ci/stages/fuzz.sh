# shellcheck shell=bash
# A short seeded run of each fuzzer.
source .ci/common.sh
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1

CC=clang CFLAGS=-fsanitize=fuzzer-no-link configure fuzz \
    -Dbench=disabled -Doptimization=1 -Db_lundef=false -Db_sanitize=address,undefined
run_tests fuzz --suite fuzz
