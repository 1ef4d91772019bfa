#!/usr/bin/env bash
# Builds a vLLM CPU engine for tests, from vLLM's source on PyPI and conda-forge's PyTorch.
# Needs x86-64 with AVX2, micromamba and g++. Afterwards: . PREFIX/env.sh
set -euo pipefail
[[ $# == 1 && ! -e $1 ]] || { echo "usage: $0 PREFIX (which must not exist yet)" >&2; exit 2; }
version=0.36.0 prefix=$(realpath -m "$1") work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT && cd "$work"
micromamba create -qy -p "$prefix" -c conda-forge python=3.13 'pytorch=2.14=cpu*' libnuma pip uv
py=$prefix/bin/python
site=$("$py" -c 'import site; print(site.getsitepackages()[0])')
add() { "$prefix/bin/uv" pip install -q --native-tls --python "$py" "$@"; }
edit() { cp "$2" before; sed -Ei "$1" "$2"; ! cmp -s before "$2" || { echo "no match in $2: $1" >&2; exit 1; }; }

# vLLM's CMake build fetches oneDNN with git, so "empty" installs the Python part alone.
export VLLM_TARGET_DEVICE=empty
add 'setuptools<81' setuptools-scm setuptools-rust wheel
VLLM_VERSION_OVERRIDE=$version "$py" -m pip download -q --no-deps --no-binary vllm --no-build-isolation "vllm==$version"
tar xf vllm-*.tar.gz --strip-components=1
# The optional Rust front end would fetch a toolchain and crates.
edit 's/(rust_extensions=)rust_extensions/\1[]/' setup.py
# Only AVX2 kernels are built, so AVX-512 and AMX hosts must not ask for others.
grep -rlE '_is_(avx512|amx)' --include='*.py' vllm | xargs sed -Ei 's/torch\.cpu\._is_(avx512|amx)\w*\(\)/False/g'
# x86 insists on triton-cpu, which neither registry has. Allow the Triton-free runner of other CPUs.
edit 's/if .*X86 and not HAS_TRITON/if False/' vllm/platforms/cpu.py
edit 's/(not HAS_TRITON) and .*X86$/\1/' vllm/platforms/cpu.py
# With TRITON_INTERPRET=1, ordinary Triton stands in, slowly, so that x86's own runner is used.
edit '/^if not HAS_TRITON/i HAS_TRITON = os.getenv("TRITON_INTERPRET") == "1"' vllm/triton_utils/importing.py
# Triton's interpreter cannot run the top-k/top-p kernel, so both runners sort with PyTorch.
edit '/^def apply_top_k_top_p\(/,/^def /s/if HAS_TRITON/if False/' vllm/v1/sample/ops/topk_topp_sampler.py
# Every attention head size is compiled apart; four of the twelve keep the build short.
edit 's/^(HEAD_DIMS_32 =).*/\1 [32, 64, 128]/; s/^(HEAD_DIMS_16 =).*/\1 [80]/' csrc/cpu/generate_cpu_attn_dispatch.py
VLLM_VERSION_OVERRIDE=$version+cpu add --compile-bytecode --no-build-isolation . numba==0.65.0 'triton==3.8.*'

# Two translation units, since parsing PyTorch's headers is most of the cost of a small file.
"$py" csrc/cpu/generate_cpu_attn_dispatch.py
printf '#include "cpu/%s.cpp"\n' cpu_attn torch_bindings > one.cpp
printf '#include "cpu/%s.cpp"\n' activation block_table cpu_isa input_batch layernorm pos_encoding sampling_kernels \
    spec_decode_utils topk_topp_exact utils > two.cpp
printf '%s\n' one.cpp two.cpp | xargs -P2 -n1 g++ -c -std=gnu++20 -O2 -w -fPIC -fopenmp -mavx2 -mf16c -DNDEBUG \
    -DVLLM_CPU_EXTENSION -DVLLM_STANDALONE_CPU_MRV2 -DPy_LIMITED_API=3 -Icsrc \
    -I"$prefix"/include{,/python3.13,/torch/csrc/api/include}
so=$site/vllm/_C_AVX2.abi3.so
link() { g++ -shared -fPIC -fopenmp one.o two.o "$@" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -ltorch_cpu -lc10 -lnuma -o "$so"; }
link
# Kernels left out (oneDNN, MoE, Mamba, MLA, FP8) throw if called; vLLM then multiplies with PyTorch.
echo '#include <stdexcept>' > stubs.cpp
ldd -r "$so" | awk '/^undefined symbol: _Z/ && !seen[$3]++ {
    printf "extern \"C\" void %s() { throw std::runtime_error(\"not built: %s\"); }\n", $3, $3 }' >> stubs.cpp
link stubs.cpp

cat > "$prefix/env.sh" <<END
# Without VLLM_HOST_IP, vLLM finds its address by opening a socket toward a public one.
# "vllm serve" listens on every interface unless it is given --host 127.0.0.1.
export VLLM_HOST_IP=127.0.0.1 GLOO_SOCKET_IFNAME=lo VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 HF_HUB_DISABLE_TELEMETRY=1
# TORCHDYNAMO_DISABLE spares tests torch.compile, which logprobs start even with enforce_eager.
export VLLM_TARGET_DEVICE=cpu VLLM_CPU_KVCACHE_SPACE=1 VLLM_CPU_OMP_THREADS_BIND=nobind TORCHDYNAMO_DISABLE=1
export VLLM_CACHE_ROOT="$prefix/var/vllm" VLLM_CONFIG_ROOT="$prefix/var/vllm" PATH="$prefix/bin:\$PATH"
END
cd /
# shellcheck source=/dev/null
. "$prefix/env.sh"
"$py" -c 'import torch, vllm, vllm._cpu_ops; torch.ops._C.rms_norm; print("built vLLM", vllm.__version__)'
