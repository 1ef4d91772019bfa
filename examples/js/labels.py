#!/usr/bin/env python3
"""Prints labels.json: the text of each real row's best tokens, for the example page."""

import json
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

DATA = Path(__file__).resolve().parents[2] / "tools/rows/data"
MODELS = {
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "flan-t5-small": "google/flan-t5-small",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
LABELS_PER_ROW = 100


def labels(name: str) -> dict[int, str]:
    tokenizer = AutoTokenizer.from_pretrained(MODELS[name])
    best = np.argsort(-np.load(DATA / f"{name}.npy"), kind="stable")[:, :LABELS_PER_ROW]
    # Decoded after another token, since some tokenizers drop the space that starts a text.
    lead = tokenizer.encode("a", add_special_tokens=False)
    skipped = len(tokenizer.decode(lead))
    return {token: tokenizer.decode([*lead, token])[skipped:] for token in np.unique(best).tolist()}


if __name__ == "__main__":
    print(json.dumps({name: labels(name) for name in MODELS}, ensure_ascii=False))
