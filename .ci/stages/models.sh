# shellcheck shell=bash
# Against transformers and libllama, on real models.
source .ci/common.sh
"$python" -c 'import tokpick' 2>/dev/null || retry "$python" -m pip install -q .
retry "$python" -c 'from transformers import pipeline; pipeline("text-generation", "openai-community/gpt2")'
retry "$python" -c 'import transformers as hf; name = "google/flan-t5-small"
hf.AutoTokenizer.from_pretrained(name), hf.AutoModelForSeq2SeqLM.from_pretrained(name)'
"$python" -m pytest -q tests/engines/transformers

export TOKPICK_GGUF=$work/gpt2.gguf
"$python" examples/llama/convert.py openai-community/gpt2 "$TOKPICK_GGUF"
configure_with_peers
run_tests with-peers --setup all --suite models
