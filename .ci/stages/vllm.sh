# shellcheck shell=bash
# tokpick.vllm.Worker against the stock sampler, in a real engine, on both of its CPU runners.
source .ci/common.sh
# Set this to use an engine that tools/build-vllm-cpu.sh has already built.
engine=${TOKPICK_CI_VLLM:-$work/vllm}

build_engine() { rm -rf "$engine" && tools/build-vllm-cpu.sh "$engine"; }
[[ -n ${TOKPICK_CI_VLLM:-} || -e $engine/env.sh ]] || retry build_engine
# shellcheck source=/dev/null
source "$engine/env.sh"
retry python -m pip install -q pytest . -Csetup-args=-Doptimization=0 # which builds far sooner
retry python -c 'from huggingface_hub import snapshot_download as get
get("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.txt", "*.safetensors"])'

# The runner is chosen as vLLM is imported, so each has a process and a core of its own.
export OMP_NUM_THREADS=1 PYTHONPATH=$PWD/bench/lib${PYTHONPATH:+:$PYTHONPATH}
TRITON_INTERPRET=1 python -m pytest -p no:cacheprovider tests/engines/vllm >"$work/vllm-x86.log" 2>&1 &
status=0
python -m pytest --durations 3 tests/engines/vllm || status=1
wait $! || status=1
cat "$work/vllm-x86.log"
((status == 0))
