#!/usr/bin/env bash
# Installs the missing build tools and libraries on Debian or Ubuntu, and builds into build/.
# Elsewhere it installs nothing, and names what is missing. bench.sh and test.sh source it.
# With an argument of --tools-only, it leaves building to its caller.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
PATH=$build/meson-venv/bin:$PATH

has() { command -v "$1" >/dev/null; }

# Shows a command's output only if it fails, and on standard error.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}

has_meson_1() { has meson && [[ $(meson --version) != 0.* ]]; }

# Prints Debian's name for each missing package.
missing_packages() {
    has "${CC:-cc}" && has "${CXX:-c++}" || echo build-essential
    has meson || echo meson
    has ninja || echo ninja-build
    has pkg-config || echo pkg-config
    for library in cmocka sleef benchmark; do
        pkg-config --exists "$library" 2>/dev/null || echo "lib$library-dev"
    done
}

apt_install() {
    if ! has apt-get; then
        cat >&2 <<END
Missing, by their Debian names: $*
tokpick needs C and C++ compilers, Meson 1.0 or later, Ninja, pkg-config, cmocka, SLEEF and
Google Benchmark. Install them, then run this command again.
  Fedora:  dnf install gcc-c++ meson pkgconf libcmocka-devel sleef-devel google-benchmark-devel
  macOS:   brew install meson pkgconf cmocka sleef google-benchmark
The library alone needs none of the last three: meson setup build && meson compile -C build
END
        exit 1
    fi
    echo "Installing $*" >&2
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    # One unreachable third-party source fails the update, but need not stop the installation.
    quietly "${apt[@]}" update || true
    quietly "${apt[@]}" install -y --no-install-recommends "$@"
}

# pip_install FOLDER PACKAGE: into a virtual environment of its own.
pip_install() {
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    echo "Installing $2 into $1" >&2
    quietly python3 -m venv "$1"
    quietly "$1/bin/pip" install "$2"
}

# build_target FOLDER TARGET [OPTION...]: an empty TARGET is everything.
build_target() {
    local folder=$1 target=$2 options=(-Dsleef=enabled -Dtests=enabled -Dbench=enabled "${@:3}")
    [[ ! -t 2 ]] || printf 'Building...\r' >&2
    if [[ -e $folder/build.ninja ]]; then
        quietly meson configure "$folder" "${options[@]}"
    else
        quietly meson setup "$folder" "$root" "${options[@]}"
    fi
    quietly meson compile -C "$folder" ${target:+"$target"}
}

missing=$(missing_packages | xargs)
# shellcheck disable=SC2086 # a list of words
[[ -z $missing ]] || apt_install $missing

if ! has_meson_1; then # as on Ubuntu 22.04
    pip_install "$build/meson-venv" 'meson>=1.0'
    hash -r
fi

[[ ${1-} == --tools-only ]] || build_target "$build" ''
