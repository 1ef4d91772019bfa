# shellcheck shell=bash disable=SC2034 # the stages use these variables
work=$PWD/build-ci
summary=$work/summary.txt
# A git repository of the working tree, for the tools that see only commits. Each run makes it anew,
# and its wheel with it.
checkout=$work/checkout
wheels=$work/wheels
# Set these two to use a Python environment or peers that are already installed.
python_prefix=${TOKPICK_CI_PYTHON:-$work/python}
peers_prefix=${TOKPICK_CI_PEERS:-$work/peers}
python=$python_prefix/bin/python
export PYTEST_ADDOPTS="-q -rfEs --no-fold-skipped" # names each skipped test

# The architecture that is cross-compiled and emulated, by its GNU and its Debian name.
if [[ $(uname -m) == x86_64 ]]; then
    other_cpu=aarch64 other_debian=arm64
else
    other_cpu=x86_64 other_debian=amd64
fi

# For downloads.
retry() { "$@" || { sleep 10 && "$@"; } || { sleep 60 && "$@"; }; }

apt_get() { DEBIAN_FRONTEND=noninteractive flock "$work/apt.lock" apt-get -qq -o DPkg::Lock::Timeout=300 "$@"; }
apt_install() { retry apt_get install -y --no-install-recommends "$@"; }

# conda_create PREFIX PACKAGE...: unless it exists.
conda_create() { [[ -d $1/bin ]] || retry micromamba create -q -y -c conda-forge -p "$@"; }

# Installs the working tree's package into $python, from a manylinux wheel that is built by way of
# the source archive. Only a run's first call does any work.
install_package() {
    [[ ! -e $wheels/installed ]] || return 0
    retry "$python" -m build -Csetup-args=-Dwerror=true --outdir "$wheels/built" "$checkout"
    PATH=$python_prefix/bin:$PATH "$python" -m auditwheel repair --wheel-dir "$wheels" "$wheels"/built/*.whl
    "$python" -m pip install -q --force-reinstall --no-deps "$wheels"/*.whl
    touch "$wheels/installed"
}

# configure NAME [OPTION...]: sets up $work/NAME, with warnings as errors.
configure() {
    local folder=$work/$1 settings=(-Dwerror=true -Dsleef=enabled -Dtests=enabled "${@:2}")
    [[ ! -e $folder/build.ninja ]] || settings+=(--reconfigure)
    meson setup "$folder" "${settings[@]}"
}

# The release build that has every source file in it. Stages share its library.
configure_native() { configure native -Dbench=enabled -Dpeers="$peers_prefix"; }

# run_tests NAME [OPTION...]: builds and runs tests in $work/NAME, and shows the cases that a program
# skipped. At least one test must pass, since Meson is content when none is selected.
run_tests() {
    local folder=$work/$1
    rm -f "$folder"/meson-logs/testlog*
    meson test -C "$folder" --print-errorlogs --timeout-multiplier 10 "${@:2}" | tee "$folder/ci.log"
    grep -hE '^\[  SKIPPED \] [a-z]|\(skipped=' "$folder"/meson-logs/testlog*.txt || true
    grep -q '^Ok: *[1-9]' "$folder/ci.log"
}
