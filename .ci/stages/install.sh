# shellcheck shell=bash
# All that the other stages need.
source .ci/common.sh

export DEBIAN_FRONTEND=noninteractive
apt=(apt-get -qq -o DPkg::Lock::Timeout=300)
dpkg --add-architecture "$other_debian"
install_packages() {
    # One unreachable third-party source fails the update, but need not stop the installation.
    "${apt[@]}" update || true
    "${apt[@]}" install -y --no-install-recommends \
        build-essential libssl-dev meson pkg-config libcmocka-dev libsleef-dev libbenchmark-dev \
        git cmake clang clang-format clang-tidy libclang-rt-dev shellcheck qemu-user \
        "crossbuild-essential-$other_debian" "libcmocka-dev:$other_debian" \
        "libsleef-dev:$other_debian" g++-mingw-w64-x86-64-win32
}
retry install_packages

# conda-forge's torch is far smaller than PyPI's.
[[ -x $python ]] || retry micromamba create -q -y -p "$python_prefix" -c conda-forge \
    python=3.12 pip pytorch-cpu=2.13 sentencepiece matplotlib-base
retry "$python" -m pip install -q -r .ci/requirements.txt
retry tools/install-peers.sh "$peers_prefix"
