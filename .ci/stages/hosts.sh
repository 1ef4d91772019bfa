# shellcheck shell=bash
# Each route into a C or C++ host, and other CPUs, compilers and systems, from an x86-64 machine.
source .ci/common.sh
# Set this to use compilers that are already installed.
export TOKPICK_CI_TOOLCHAINS=${TOKPICK_CI_TOOLCHAINS:-$work/toolchains}

apt_install gcc-{i686,s390x}-linux-gnu gcc-arm-linux-gnueabihf libc6-dev-{i386,s390x,armhf}-cross &
cross_compilers=$!
conda_create "$TOKPICK_CI_TOOLCHAINS/oldest" gcc_impl_linux-64=10.4 clang-11
conda_create "$TOKPICK_CI_TOOLCHAINS/newest" gcc_impl_linux-64=16 clang-23 cmocka=2 simde=0.8.2 actionlint
wait $cross_compilers

"$TOKPICK_CI_TOOLCHAINS/newest/bin/actionlint" .github/workflows/*.yml
"$python" -m pytest -n auto --dist worksteal --durations 3 tests/hosts

# The library's own tests against tokpick.c, at the two ends of what hosts ask of a compiler.
export TOKPICK_TEST_SCALE=0.05
two_files=(-Damalgamate=true -Dbench=disabled)
configure two-files-O0 "${two_files[@]}" -Doptimization=0
run_tests two-files-O0 --suite library --no-suite long
configure two-files-native "${two_files[@]}" -Doptimization=3 -Dc_args=-march=native -Dc_std=gnu11 -Db_lto=true
run_tests two-files-native library-{scalar,avx2,avx512,neon}
