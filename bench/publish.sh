#!/usr/bin/env bash
# Measures the kernels' part of docs/results/, and writes that part again: publish.sh [FOLDER]
# FOLDER keeps the real rows, and those that it lacks are captured first. $PYTHON may name a Python
# that has torch, transformers, matplotlib and tabulate.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
rows=${1:-$root/build/rows}
runs=$root/build/published
export PYTHON=${PYTHON:-python3} # with which the peers include vLLM
"$PYTHON" -c 'import matplotlib, tabulate, torch, transformers'
mkdir -p "$rows" "$runs"

for model in distilbert/distilgpt2:distilgpt2 HuggingFaceTB/SmolLM2-135M-Instruct:smollm2; do
    file=$rows/${model#*:}.npy
    [[ -e $file ]] || "$PYTHON" "$root/tools/capture.py" "${model%:*}" "$file" --rows 384
done
"$PYTHON" -m pip install -q --no-deps --upgrade --target "$runs/python" "$root"

saved=()
measure() {
    saved+=("$runs/$1.json")
    "$root/tools/bench.sh" --peers --benchmark_out="$runs/$1.json" "${@:2}" >"$runs/$1.txt"
}
measure options --suite options --logits "$rows/distilgpt2.npy"
measure peaked --benchmark_filter='^(greedy|min-p|top-k-chain|temperature|top-p)/.*/peaked/128256'
# A later run replaces an earlier one's cases, so tokpick and its peers share a run. The full sort is
# never the fastest peer.
for model in distilgpt2 smollm2; do
    measure $model --suite report --logits "$rows/$model.npy" --benchmark_filter=-/sort/ \
        --benchmark_repetitions=9
done

"$PYTHON" "$root/bench/report.py" "${saved[@]}" -o "$runs" --html "$runs/report.html"
page=$root/docs/results/README.md
{
    sed '/^## The kernels alone/q' "$page" # the parts above give their own commands
    # The report's comparisons, one level down. It has the other tables too.
    sed -e 1d -e '/^## The recipes on other/,/^## The run/{/^## The run/!d}' -e 's/^#/##/' "$runs/README.md"
    printf '\n### One call from Python\n\n'
    PYTHONPATH=$runs/python "$PYTHON" "$root/bench/python_peers.py" --logits "$rows/distilgpt2.npy"
} >"$runs/page.md"
cp "$runs/page.md" "$page"
cp "$runs/peers.png" "$root/docs/results/"
