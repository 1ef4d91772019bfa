# shellcheck shell=bash
# Other CPUs, compilers and systems, from an x86-64 machine; and the GitHub workflow's syntax.
source .ci/common.sh
# Set this to use compilers that are already installed.
export TOKPICK_CI_TOOLCHAINS=${TOKPICK_CI_TOOLCHAINS:-$work/toolchains}

toolchain() {
    local folder=$TOKPICK_CI_TOOLCHAINS/$1
    shift
    [[ -d $folder/bin ]] || retry micromamba create -q -y -p "$folder" -c conda-forge "$@"
}
DEBIAN_FRONTEND=noninteractive retry apt-get -qq -o DPkg::Lock::Timeout=300 install -y \
    --no-install-recommends gcc-{i686,s390x}-linux-gnu gcc-arm-linux-gnueabihf \
    libc6-dev-{i386,s390x,armhf}-cross >/dev/null &
cross_compilers=$!
toolchain oldest gcc_impl_linux-64=10.4 clang-11
toolchain newest gcc_impl_linux-64=16 clang-23 cmocka=2 simde=0.8.2 actionlint
wait $cross_compilers

"$TOKPICK_CI_TOOLCHAINS/newest/bin/actionlint" .github/workflows/*.yml
"$python" -m pytest -q -n auto --dist worksteal --durations 3 \
    tests/hosts/portability
