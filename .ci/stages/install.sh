# shellcheck shell=bash
# All that the other stages need.
source .ci/common.sh

dpkg --add-architecture "$other_debian"
install_packages() {
    # One unreachable third-party source fails the update, but need not stop the installation.
    apt_get update || true
    apt_get install -y --no-install-recommends \
        build-essential libssl-dev meson pkg-config libcmocka-dev libsleef-dev libbenchmark-dev \
        cmake clang clang-format clang-tidy libclang-rt-dev shellcheck qemu-user valgrind \
        "crossbuild-essential-$other_debian" "libcmocka-dev:$other_debian" \
        "libsleef-dev:$other_debian" g++-mingw-w64-x86-64-win32
}
retry install_packages

# conda-forge's torch is far smaller than PyPI's.
conda_create "$python_prefix" python=3.12 pip pytorch-cpu=2.13 sentencepiece matplotlib-base
retry "$python" -m pip install -q -r .ci/requirements.txt
retry "$python" -m pip install -q --no-deps xgrammar==0.2.9 # whose Triton is only for GPUs
retry tools/install-peers.sh "$peers_prefix"
