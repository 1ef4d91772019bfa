#!/usr/bin/env bash
# Installs the missing build tools and libraries on Debian or Ubuntu, and builds into build/.
# Elsewhere it installs nothing, and names what is missing. bench.sh and test.sh source it.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
PATH=$build/meson-venv/bin:$PATH

has() { command -v "$1" >/dev/null; }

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
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

missing=$(missing_packages | xargs)
# shellcheck disable=SC2086 # a list of words
[[ -z $missing ]] || apt_install $missing

if ! has_meson_1; then # as on Ubuntu 22.04
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    python3 -m venv "$build/meson-venv"
    "$build/meson-venv/bin/pip" install 'meson>=1.0' >&2
    hash -r
fi

# The build's messages go to standard error, which leaves standard output to the report.
features=(-Dsleef=enabled -Dtests=enabled -Dbench=enabled)
if [[ -e $build/build.ninja ]]; then
    meson configure "$build" "${features[@]}" >&2
else
    meson setup "$build" "$root" "${features[@]}" >&2
fi
meson compile -C "$build" >&2
