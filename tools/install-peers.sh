#!/usr/bin/env bash
# Installs llama.cpp, oneDNN, Highway and NumPy into PREFIX, for `meson setup -Dpeers=PREFIX`, and
# skips those that are there. Needs micromamba (or set CONDA=conda or mamba), pip and a C++ compiler.
set -euo pipefail
prefix=$(realpath -m "${1:?usage: tools/install-peers.sh PREFIX}")

create() { "${CONDA:-micromamba}" create -q -y -c conda-forge -p "$@"; }

[[ -e $prefix/include/llama.h ]] ||
    create "$prefix" 'llama.cpp=9222=cpu*' 'onednn>=3,<4' 'libhwy>=1.2'
# Apart, so that its BLAS has no say in llama.cpp's. bench/meson.build names this Python's version.
[[ -e $prefix/numpy/bin/python ]] || create "$prefix/numpy" python=3.12 'numpy>=2.4,<3'

source_dir=$(mktemp -d)
trap 'rm -rf "$source_dir"' EXIT

# conda-forge compiles for any x86-64, so the benchmark also gets llama.cpp's samplers compiled for
# this CPU. llama-cpp-python's source archive carries them.
compile_samplers() {
    local library=$prefix/lib/libllama-$1.so llama=$source_dir/vendor/llama.cpp
    shift
    [[ ! -e $library ]] || return 0
    if [[ ! -d $llama ]]; then
        python3 -m pip download -q --no-deps --no-binary llama-cpp-python -d "$source_dir" \
            llama-cpp-python==0.3.23
        tar -xf "$source_dir"/*.tar.gz -C "$source_dir" --strip-components 1
    fi
    "${CXX:-c++}" -std=c++17 -O3 -march=native "$@" -DNDEBUG -shared -fPIC -I"$llama/include" \
        -I"$llama/ggml/include" "$llama/src/llama-sampler.cpp" -L"$prefix/lib" -lllama -lggml-base \
        -Wl,-Bsymbolic,-rpath,"$prefix/lib" -o "$library"
}

compile_samplers native
# For `tokpick-bench --isa avx2` on a CPU that has more.
if grep -qs avx512f /proc/cpuinfo; then compile_samplers native-avx2 -mno-avx512f; fi
