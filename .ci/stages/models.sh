# shellcheck shell=bash
# Against transformers and libllama, on real models.
source .ci/common.sh
install_package
# The other lane has the other core, and torch's threads spin while they wait for it.
export OMP_NUM_THREADS=1
retry "$python" -c 'import transformers as hf
hf.pipeline("text-generation", "openai-community/gpt2")
hf.AutoTokenizer.from_pretrained(t5 := "google/flan-t5-small"), hf.AutoModelForSeq2SeqLM.from_pretrained(t5)'
"$python" -m pytest tests/engines/transformers

export TOKPICK_GGUF=$work/gpt2.gguf
"$python" examples/llama/convert.py openai-community/gpt2 "$TOKPICK_GGUF"
configure_native
run_tests native --setup all --suite models
