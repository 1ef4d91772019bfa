#!/usr/bin/env python3
"""Save a Hugging Face model's next-token logits as a float32 .npy of shape (rows, vocabulary).

The model reads prompts with their answers, and each row is its prediction of one answer token.
Causal, encoder-decoder and masked models all work. Needs numpy, torch and transformers.
"""

import argparse
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

Rows = NDArray[np.float32]
DEFAULT_TEXTS = Path(__file__).with_name("capture_texts.jsonl")


class Model:
    def __init__(self, name: str) -> None:
        config = transformers.AutoConfig.from_pretrained(name)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        # Rows for the given positions of an answer.
        self.predict: Callable[[str, list[int], list[int]], Rows]
        if config.is_encoder_decoder:
            loader, self.predict = transformers.AutoModelForSeq2SeqLM, self._decode
        elif any(kind.endswith("ForMaskedLM") for kind in config.architectures or []):
            loader, self.predict = transformers.AutoModelForMaskedLM, self._unmask
        else:
            loader, self.predict = transformers.AutoModelForCausalLM, self._continue
        self.network = loader.from_pretrained(name, dtype=torch.float32).eval()

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def _decode(self, prompt: str, answer: list[int], positions: list[int]) -> Rows:
        start = self.network.config.decoder_start_token_id
        source = self.tokenizer.encode(prompt)
        return self._run(positions, input_ids=source, decoder_input_ids=[start, *answer])

    def _continue(self, prompt: str, answer: list[int], positions: list[int]) -> Rows:
        if self.tokenizer.chat_template:
            chat = [{"role": "user", "content": prompt}]
            context = self.encode(
                self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
            )
        else:
            context = self.tokenizer.encode(f"{prompt}\n" if answer else prompt)
        return self._run([len(context) - 1 + p for p in positions], input_ids=context + answer)

    def _unmask(self, prompt: str, answer: list[int], positions: list[int]) -> Rows:
        *context, end = self.tokenizer.encode(prompt)
        rows = []
        for p in positions:
            masked = [*answer[:p], self.tokenizer.mask_token_id, *answer[p + 1 :]]
            rows.append(self._run([len(context) + p], input_ids=[*context, *masked, end]))
        return np.concatenate(rows)

    def _run(self, positions: list[int], **inputs: list[int]) -> Rows:
        def keep_positions(_: Any, hidden: tuple[Any]) -> Any:
            return hidden[0][:, positions]

        # The output layer can cost more than all the others, so it gets only the wanted positions.
        head = self.network.get_output_embeddings()
        with head.register_forward_pre_hook(keep_positions), torch.inference_mode():
            output = self.network(**{name: torch.tensor([ids]) for name, ids in inputs.items()})
        return np.asarray(output.logits[0], dtype=np.float32)


def read_texts(path: Path) -> list[tuple[str, str]]:
    texts = []
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, start=1):
            if not line.strip():
                continue
            try:
                text = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(f"{path}, line {number}: {error.msg}") from error
            match text:
                case {"prompt": str(prompt), "answer": str(answer)} if prompt:
                    texts.append((prompt, answer))
                case _:
                    raise ValueError(f'{path}, line {number}: needs a "prompt" and an "answer"')
    if not texts:
        raise ValueError(f"{path} holds no texts")
    return texts


def capture(model: Model, texts: list[tuple[str, str]], count: int) -> Rows:
    """Up to `count` rows, at the same pseudo-random answer positions on every run."""
    answers = [model.encode(answer) for _, answer in texts]
    places = [(t, p) for t, answer in enumerate(answers) for p in range(max(len(answer), 1))]
    chosen = sorted(random.Random(0).sample(places, min(count, len(places))))
    rows = []
    for t, (prompt, _) in enumerate(texts):
        if positions := [p for text, p in chosen if text == t]:
            print(f"text {t + 1} of {len(texts)}", file=sys.stderr)
            rows.append(model.predict(prompt, answers[t], positions))
    return np.concatenate(rows)


def most_typical(rows: Rows, count: int) -> Rows:
    """Splits the rows into `count` equal groups by entropy, and takes the median of each."""
    entropy = torch.special.entr(torch.from_numpy(rows).softmax(-1)).sum(-1).numpy()
    groups = np.array_split(np.argsort(entropy), min(count, len(rows)))
    return rows[[group[len(group) // 2] for group in groups]]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("output", type=Path, help="the .npy file to write")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--prompt", action="append", help="one row for this prompt; repeatable")
    source.add_argument(
        "--texts",
        type=Path,
        default=DEFAULT_TEXTS,
        help='JSON lines of {"prompt": ..., "answer": ...} (default: prose, chat and code)',
    )
    parser.add_argument("--rows", type=positive, default=256, help="at most (default: 256)")
    parser.add_argument(
        "--typical", type=positive, metavar="N", help="save only N rows, spread by entropy"
    )
    args = parser.parse_args()
    if args.prompt and not all(args.prompt):
        parser.error("a prompt is empty")

    try:
        texts = [(prompt, "") for prompt in args.prompt] if args.prompt else read_texts(args.texts)
        rows = capture(Model(args.model), texts, args.rows)
        if args.typical:
            rows = most_typical(rows, args.typical)
        with args.output.open("wb") as output:
            np.save(output, rows)
    except (OSError, ValueError) as error:
        sys.exit(f"capture.py: {error}")
    print(f"{args.output}: {rows.shape[0]} x {rows.shape[1]} logits")


if __name__ == "__main__":
    main()
