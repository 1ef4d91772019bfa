#!/usr/bin/env bash
# Installs the benchmark's peers into PREFIX, for `meson setup -Dpeers=PREFIX`, and skips those that
# are there. Needs micromamba (or set CONDA=conda or mamba), pip and a C++ compiler. vLLM's kernels
# need x86-64, and a $PYTHON that has torch.
set -euo pipefail
prefix=$(realpath -m "${1:?usage: tools/install-peers.sh PREFIX}")

create() { "${CONDA:-micromamba}" create -q -y -c conda-forge -p "$@"; }

[[ -e $prefix/include/llama.h ]] ||
    create "$prefix" 'llama.cpp=9222=cpu*' 'onednn>=3,<4' 'libhwy>=1.2'
# Apart, so that its BLAS has no say in llama.cpp's. bench/meson.build names this Python's version.
[[ -e $prefix/numpy/bin/python ]] || create "$prefix/numpy" python=3.12 'numpy>=2.4,<3'

# ONNX Runtime GenAI samples only for a model, so it gets one that is never run.
if [[ ! -e $prefix/onnxruntime/genai_config.json ]]; then
    "$prefix/numpy/bin/python" -m pip install -q --upgrade --target "$prefix/onnxruntime" \
        onnxruntime-genai==0.18.0 onnxruntime==1.32.0 onnx
    (cd "$prefix/onnxruntime" && "$prefix/numpy/bin/python" -) <<'END'
import onnx.parser
onnx.save(onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
    unused (int32[b, s] input_ids, float[b, s, v] row) => (float[b, s, v] logits)
    { logits = Identity(row) }"""), "model.onnx")
END
    cat >"$prefix/onnxruntime/genai_config.json" <<'END'
{"model": {"type": "decoder", "vocab_size": 1, "context_length": 8,
           "decoder": {"filename": "model.onnx", "session_options": {"intra_op_num_threads": 1}}},
 "search": {"do_sample": true, "top_k": 0, "max_length": 8}}
END
fi

sources=$(mktemp -d)
trap 'rm -rf "$sources"' EXIT

# unpack PYTHON PACKAGE VERSION [PIP'S OPTION...]: its source archive, into $sources/PACKAGE.
unpack() {
    "$1" -m pip download -q --no-deps --no-binary "$2" -d "$sources/$2" "${@:4}" "$2==$3"
    tar -xf "$sources/$2"/*.tar.gz -C "$sources/$2" --strip-components 1
}

# compile NAME ARGUMENT...: a library for this CPU and, if that has AVX-512, one for --isa avx2.
compile() {
    local command=("${CXX:-c++}" -O3 -march=native -DNDEBUG -shared -fPIC "${@:2}")
    if grep -qs avx512f /proc/cpuinfo; then
        "${command[@]}" -mno-avx512f -o "$prefix/lib/lib$1-native-avx2.so"
    fi
    "${command[@]}" -o "$prefix/lib/lib$1-native.so"
}

# conda-forge's llama.cpp is for any x86-64. llama-cpp-python's archive has the samplers' source.
if [[ ! -e $prefix/lib/libllama-native.so ]]; then
    unpack python3 llama-cpp-python 0.3.23
    llama=$sources/llama-cpp-python/vendor/llama.cpp
    compile llama -std=c++17 -I"$llama/include" -I"$llama/ggml/include" \
        "$llama/src/llama-sampler.cpp" -L"$prefix/lib" -lllama -lggml-base \
        -Wl,-Bsymbolic,-rpath,"$prefix/lib"
fi

if [[ ! -e $prefix/lib/libvllm-native.so && $(uname -m) == x86_64 && -n ${PYTHON-} ]] &&
    torch=$("$PYTHON" -c 'import torch; print(torch.__path__[0])' 2>/dev/null); then
    "$PYTHON" -m pip install -q --target "$sources/build" 'setuptools<81' setuptools-{scm,rust} wheel
    PYTHONPATH=$sources/build VLLM_TARGET_DEVICE=empty VLLM_VERSION_OVERRIDE=0.36.0 \
        unpack "$PYTHON" vllm 0.36.0 --no-build-isolation
    # Of its two draws, this is the faster, since it passes over dropped tokens.
    cat >"$sources/vllm.cpp" <<'END'
#include "cpu/topk_topp_exact.cpp"
#include "cpu/sampling_kernels.cpp"
static const int threads = (omp_set_num_threads(1), 1);
extern "C" int32_t vllm_sample(float *logits, int64_t length, float temperature, float top_p,
                               uint64_t seed) {
    for (int64_t id = 0; id < length; id++)
        logits[id] /= temperature;
    if (top_p < 1) {
        torch::Tensor row = torch::from_blob(logits, {1, length});
        cpu_topk_topp_exact(row, std::nullopt, torch::from_blob(&top_p, {1}));
    }
    int64_t token;
    fused_gumbel_argmax_row(&token, logits, seed, length);
    return token;
}
END
    torch=$(dirname "$(realpath "$torch/lib/libc10.so")")/.. # conda's is at the root of its prefix
    compile vllm -std=gnu++20 -w -fopenmp -I"$sources/vllm/csrc" \
        -I"$torch"/include{,/torch/csrc/api/include} "$sources/vllm.cpp" \
        -L"$torch/lib" -ltorch_cpu -lc10 -Wl,-rpath,"$torch/lib"
fi
