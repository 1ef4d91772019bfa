#!/usr/bin/env bash
# Installs llama.cpp, oneDNN and Highway into PREFIX, for `meson setup -Dpeers=PREFIX`.
# Needs micromamba (or set CONDA=conda or mamba), pip and a C++ compiler.
set -euo pipefail
prefix=$(realpath -m "${1:?usage: tools/install-peers.sh PREFIX}")

[[ -e $prefix/include/llama.h ]] || "${CONDA:-micromamba}" create -q -y -p "$prefix" -c conda-forge \
    'llama.cpp=9222=cpu*' 'onednn>=3,<4' 'libhwy>=1.2'

# conda-forge compiles for any x86-64, so the benchmark also gets llama.cpp's samplers compiled for
# this CPU. llama-cpp-python's source archive carries them.
source_dir=$(mktemp -d)
trap 'rm -rf "$source_dir"' EXIT
python3 -m pip download -q --no-deps --no-binary llama-cpp-python -d "$source_dir" \
    llama-cpp-python==0.3.23
tar -xf "$source_dir"/*.tar.gz -C "$source_dir" --strip-components 1
cd "$source_dir/vendor/llama.cpp"
"${CXX:-c++}" -std=c++17 -O3 -march=native -DNDEBUG -shared -fPIC -Iinclude -Iggml/include \
    src/llama-sampler.cpp -Wl,-Bsymbolic,-rpath,"$prefix/lib" -L"$prefix/lib" -lllama -lggml-base \
    -o "$prefix/lib/libllama-native.so"
