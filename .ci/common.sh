# shellcheck shell=bash disable=SC2034 # the stages use these variables
work=$PWD/build-ci
summary=$work/summary.txt
# Set these two to use a Python environment or peers that are already installed.
python_prefix=${TOKPICK_CI_PYTHON:-$work/python}
peers_prefix=${TOKPICK_CI_PEERS:-$work/peers}
python=$python_prefix/bin/python

# The architecture that is cross-compiled and emulated, by its GNU and its Debian name.
if [[ $(uname -m) == x86_64 ]]; then
    other_cpu=aarch64 other_debian=arm64
else
    other_cpu=x86_64 other_debian=amd64
fi

# The suites that test the library itself.
isa_suites=(--suite scalar --suite avx2 --suite avx512 --suite neon)

# configure NAME [OPTION...]: sets up $work/NAME, with warnings as errors.
configure() {
    local folder=$work/$1
    shift
    [[ -e $folder/build.ninja ]] ||
        meson setup "$folder" -Dwerror=true -Dsleef=enabled -Dtests=enabled "$@"
}

# The build that has every source file in it.
configure_with_peers() { configure with-peers -Dbench=enabled -Dpeers="$peers_prefix"; }

# run_tests NAME [OPTION...]: builds and runs tests in $work/NAME. At least one must pass, since
# Meson is content when none is selected or all are skipped.
run_tests() {
    local folder=$work/$1
    shift
    meson test -C "$folder" --print-errorlogs --timeout-multiplier 10 "$@" | tee "$folder/ci.log"
    grep -q '^Ok: *[1-9]' "$folder/ci.log"
}

# For downloads.
retry() { "$@" || { sleep 10 && "$@"; } || { sleep 60 && "$@"; }; }

# Adds up the totals that Meson and pytest printed.
count_tests() {
    awk '/^Ok: / { n["passed"] += $2 }
         /^Skipped: / { n["skipped"] += $2 }
         /^(Fail|Timeout): / { n["failed"] += $2 }
         / (passed|failed).* in [0-9.]+s/ {
             gsub(",", "")
             for (i = 2; i <= NF; i++) n[$i] += $(i - 1)
         }
         END {
             if (n["passed"] + n["failed"])
                 printf "%d tests passed, %d failed, %d skipped", n["passed"], n["failed"], n["skipped"]
         }'
}
