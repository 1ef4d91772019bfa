# shellcheck shell=bash
# The default suites under ASan and UBSan, and the threaded tests under TSan.
source .ci/common.sh
export TOKPICK_TEST_SCALE=0.2
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1

options=(-Dbench=disabled -Doptimization=1 -Db_lundef=false)
CC=clang configure asan "${options[@]}" -Db_sanitize=address,undefined
run_tests asan

CC=clang configure tsan "${options[@]}" -Db_sanitize=thread
run_tests tsan threads-{scalar,avx2,avx512,neon}
