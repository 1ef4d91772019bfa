#!/usr/bin/env bash
# Measures all that docs/results/ holds, and writes it again: publish.sh [FOLDER]
# FOLDER keeps the real rows, and those that it lacks are captured first. $PYTHON may name a Python
# that has torch, transformers, matplotlib and tabulate.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
rows=${1:-$root/build/rows}
python=${PYTHON:-python3}
runs=$root/build/published
"$python" -c 'import matplotlib, tabulate, torch, transformers'
mkdir -p "$rows" "$runs"

# The first gets the chart, since the kernels are never tuned on it.
models=(distilbert/distilgpt2:distilgpt2 openai-community/gpt2:gpt2
    HuggingFaceTB/SmolLM2-135M-Instruct:smollm2)
real_rows=()
for model in "${models[@]}"; do
    file=$rows/${model#*:}.npy
    [[ -e $file ]] || "$python" "$root/tools/capture.py" "${model%:*}" "$file" --rows 384
    real_rows+=(--logits "$file")
done
"$python" -m pip install -q --no-deps --upgrade --target "$runs/python" "$root"

saved=()
measure() {
    saved+=("$runs/$1.json")
    "$root/tools/bench.sh" --peers --benchmark_out="$runs/$1.json" "${@:2}"
}
# A later run replaces an earlier one's cases, so that tokpick and its peers share a run.
measure real --suite real "${real_rows[@]}"
measure options --suite options
measure hard --suite hard
measure sequences --suite sequences
measure vocabulary --suite report --benchmark_filter=/zipf/
measure peers --suite report --benchmark_repetitions=7 "${real_rows[@]}"

"$python" "$root/bench/report.py" "${saved[@]}" -o "$runs" --html "$runs/report.html"
{
    printf '\n## One call from Python\n\n'
    PYTHONPATH=$runs/python "$python" "$root/bench/python_peers.py" --logits "${real_rows[1]}"
} >>"$runs/README.md"
cp "$runs"/{README.md,peers.png,vocabulary.png} "$root/docs/results/"
