# shellcheck shell=bash
# The library's tests against tokpick.c, compiled in the ways that hosts compile it.
source .ci/common.sh
export TOKPICK_TEST_SCALE=0.05

test_with() {
    configure "$@" -Damalgamate=true -Dbench=disabled
    run_tests "$1" --suite library
}
test_with two-files-O0 -Doptimization=0
test_with two-files-O2 -Doptimization=2

# Link-time optimisation compiles the library again for each program, so there the tests share one.
configure two-files-native -Damalgamate=true -Dbench=disabled \
    -Doptimization=3 -Dc_args=-march=native -Dc_std=gnu11 -Db_lto=true
run_tests two-files-native library-{scalar,avx2,avx512,neon}
