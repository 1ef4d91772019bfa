# shellcheck shell=bash
# The newest llama.cpp, built once: llama-server, llama-cli and llama-cpp-python against their own
# samplers, and the adapter's tests. The `models` stage runs those on release b9222.
source .ci/common.sh
export TOKPICK_LLAMA=${TOKPICK_CI_LLAMA:-$work/llama}
export TOKPICK_GGUF=$TOKPICK_LLAMA/smollm2.gguf
export LLAMA_CPP_LIB_PATH=$TOKPICK_LLAMA/bin
archive=$TOKPICK_LLAMA/llama-cpp-python
source_dir=$archive/vendor/llama.cpp

options="-DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG -DCMAKE_PROJECT_ggml_INCLUDE=$PWD/.ci/llama-quick.cmake"
CMAKE_ARGS="$options -DLLAMA_USE_PREBUILT_UI=OFF" LLAMA_TARGETS="llama-server llama-cli llama-completion llama-mtmd-cli" \
    PATH=$python_prefix/bin:$PATH retry tools/build-llama.sh "$TOKPICK_LLAMA"
[[ -e $TOKPICK_GGUF ]] ||
    retry "$python" examples/llama/convert.py HuggingFaceTB/SmolLM2-135M-Instruct "$TOKPICK_GGUF"

# llama-cpp-python is installed without libraries of its own.
"$python" -m venv --system-site-packages "$TOKPICK_LLAMA/python"
llama_python=$TOKPICK_LLAMA/python/bin/python
# conda's sqlite3 needs conda's libstdc++, so it must load before libllama brings in the system's.
echo 'import sqlite3' >"$("$llama_python" -c 'import site; print(site.getsitepackages()[0])')/sqlite.pth"
"$llama_python" -c 'import llama_cpp.server.app, jsonschema' 2>/dev/null ||
    retry "$llama_python" -m pip install -q -Cwheel.cmake=false "${archive}[server]" jsonschema
install_package
PYTHONPATH=bench/lib${PYTHONPATH:+:$PYTHONPATH} "$llama_python" -m pytest -n 2 --dist loadfile \
    tests/engines/llama/programs

# Meson takes the same libraries as its peers.
newest=$work/llama-peers
mkdir -p "$newest/include"
cp -p "$source_dir"/{,ggml/}include/*.h "$newest/include"
ln -sfn "$TOKPICK_LLAMA/bin" "$newest/lib"
configure native -Dbench=disabled -Dpeers="$newest"
run_tests native --setup all --suite models

includes=(-Iinclude -Iintegrations/llama -isystem "$newest/include" -isystem "$source_dir/common")
strict=(-fsyntax-only -Wall -Wextra -Werror "${includes[@]}")
cc "${strict[@]}" -std=c11 -Ibench/src -Itools/{rows,cli/readers} -DBENCH_PEERS='""' bench/src/peers/llama.c
c++ "${strict[@]}" -x c++ integrations/llama/*.c
printf '%s\0' integrations/llama/server/*.cpp bench/lib/*.cpp | xargs -0 -I FILE -P "$(nproc)" \
    clang-tidy --quiet --warnings-as-errors='*' FILE -- -std=c++17 -Wall -Wextra "${includes[@]}"
"$python" bench/head_speed.py google/flan-t5-small --llama "$TOKPICK_LLAMA" --rounds 1 \
    --types f32 Q6_K --rows 1 4
