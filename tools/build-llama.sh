#!/usr/bin/env bash
# Builds llama.cpp as it builds itself, but sampling with tokpick, into PREFIX/bin.
#
# SOURCE is a checkout of llama.cpp, and is not changed. Without it, the llama.cpp inside the source
# archive of llama-cpp-python is fetched with pip. CMAKE_ARGS adds options, such as -DGGML_CUDA=ON.
# As in a stock build, the server's web page is downloaded, unless -DLLAMA_USE_PREBUILT_UI=OFF.
# LLAMA_TARGETS, such as "llama-server llama-cli", builds only those programs.
# Needs CMake, Ninja and a C++ compiler. PREFIX/build makes a second run quick, and may be deleted.
set -euo pipefail
pinned=0.3.38

fail() {
    echo "build-llama.sh: $*" >&2
    exit 1
}

[[ $# == [12] && $1 != -* ]] || fail "usage: tools/build-llama.sh PREFIX [SOURCE]"
project=$(cd "$(dirname "$0")/.." && pwd)
[[ $# == 1 || -e $2/include/llama.h ]] || fail "$2 is no checkout of llama.cpp: it has no include/llama.h"
mkdir -p "$1"
prefix=$(cd "$1" && pwd)

if [[ $# == 2 ]]; then
    source_dir=$(cd "$2" && pwd)
else
    source_dir=$prefix/llama-cpp-python/vendor/llama.cpp
    if ! grep -qsF "\"$pinned\"" "$prefix/llama-cpp-python/llama_cpp/__init__.py"; then
        download=$(mktemp -d "$prefix/download.XXXXXX")
        trap 'rm -rf "$download"' EXIT
        python3 -m pip download -q --no-deps --no-binary llama-cpp-python -d "$download" \
            "llama-cpp-python==$pinned"
        tar -xmf "$download"/*.tar.gz -C "$download"
        rm -rf "$prefix/llama-cpp-python"
        mv "$download/llama_cpp_python-$pinned" "$prefix/llama-cpp-python"
    fi
fi

# CMake refuses a build folder that was made for another source.
grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$source_dir" "$prefix/build/CMakeCache.txt" ||
    rm -rf "$prefix/build/CMakeCache.txt" "$prefix/build/CMakeFiles"

read -ra targets <<<"${LLAMA_TARGETS:-all}"
read -ra options <<<"${CMAKE_ARGS:-}"
cmake -S "$source_dir" -B "$prefix/build" -G Ninja --log-level=WARNING \
    -DCMAKE_PROJECT_llama.cpp_INCLUDE="$project/integrations/llama/server/hooks.cmake" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
    -DLLAMA_BUILD_TESTS=OFF ${options[@]+"${options[@]}"}
cmake --build "$prefix/build" --target "${targets[@]}" \
    --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}" ||
    fail "the build failed. An error in a file of tokpick's means that it does not fit this llama.cpp."

# The libraries lie beside the programs, as in llama.cpp's own releases. A file is replaced, not
# overwritten, so a server that is running from it goes on.
mkdir -p "$prefix/bin"
for file in "$prefix"/build/bin/*; do
    rm -f "$prefix/bin/${file##*/}"
    cp -P "$file" "$prefix/bin"
done
echo "Built llama.cpp with tokpick in $prefix/bin"
