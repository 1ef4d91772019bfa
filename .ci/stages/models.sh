# shellcheck shell=bash
# Against transformers and libllama, on real models.
source .ci/common.sh
install_package
# The other lane has the other core, and torch's threads spin while they wait for it.
export OMP_NUM_THREADS=1 HF_HUB_DISABLE_TELEMETRY=1
retry "$python" -c 'import transformers as hf
for name in "openai-community/gpt2", "distilbert/distilgpt2", "google/flan-t5-small", "openai/whisper-tiny":
    hf.AutoTokenizer.from_pretrained(name), hf.AutoModel.from_pretrained(name)'
"$python" -m pytest tests/engines/transformers

export TOKPICK_GGUF=$work/gpt2.gguf
"$python" examples/llama/convert.py openai-community/gpt2 "$TOKPICK_GGUF"
configure_native
run_tests native --setup all --suite models
