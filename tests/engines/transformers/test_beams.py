"""Beam search, against transformers' `generate` on a decoder and an encoder-decoder."""

import pytest
import tokpick
import torch
import transformers as hf
from conftest import SCORES, T5, pretrained

MAX_TOKENS = 16
# Tokpick's name for each edit, and transformers'.
NAMES = {
    "min_tokens": "min_new_tokens",
    "no_repeat_ngram": "no_repeat_ngram_size",
    "repetition_penalty": "repetition_penalty",
    "bad_words": "bad_words_ids",
    "renormalize": "renormalize_logits",
}


class Task:
    """A prompt, searched in both ways. Subclasses run the model."""

    def theirs(self, width=3, max_tokens=MAX_TOKENS, **options):
        output = self.model.generate(
            self.input_ids,
            num_beams=width,
            num_return_sequences=width,
            max_new_tokens=max_tokens,
            eos_token_id=self.end_tokens,
            pad_token_id=self.padding,
            **SCORES,
            **{NAMES.get(name, name): value for name, value in options.items()},
        )
        answers = output.sequences[:, len(self.prompt) :].tolist()
        answers = [[token for token in answer if token != self.padding] for answer in answers]
        return answers, pytest.approx(output.sequences_scores.tolist(), abs=1e-3)

    def ours(self, width=3, max_tokens=MAX_TOKENS, **options):
        beams = tokpick.Beams(
            width, max_tokens, end_tokens=self.end_tokens, prompt=self.prompt, **options
        )
        output = self.forward(torch.tensor([self.prompt]), None)
        while (step := beams.step(output.logits[:, -1])) != ([], []):
            parents, tokens = map(torch.tensor, step)
            output.past_key_values.reorder_cache(parents)
            output = self.forward(tokens[:, None], output.past_key_values)
        results = beams.results()
        return [result.tokens for result in results], [result.score for result in results]


class Continuation(Task):
    def __init__(self, model, tokenizer, text, end_tokens):
        self.model, self.end_tokens, self.padding = model, end_tokens, 50255
        self.prompt = tokenizer.encode(text)
        self.input_ids = torch.tensor([self.prompt])

    def forward(self, tokens, cache):
        return self.model(tokens, past_key_values=cache)


class Translation(Task):
    def __init__(self):
        self.model = pretrained(T5).requires_grad_(False)
        self.end_tokens, self.padding = [1], 32127
        self.prompt = [self.model.config.decoder_start_token_id]
        text = "Translate to German: I know, I know, I know."
        self.input_ids = hf.AutoTokenizer.from_pretrained(T5)(text, return_tensors="pt").input_ids
        self.encoded = self.model.encoder(self.input_ids).last_hidden_state

    def forward(self, tokens, cache):
        encoded = (self.encoded.expand(len(tokens), -1, -1),)
        return self.model(encoder_outputs=encoded, decoder_input_ids=tokens, past_key_values=cache)


@pytest.fixture(scope="module", params=["gpt2", "flan-t5-small"])
def task(request, model, tokenizer):
    """Each edit changes its output."""
    text = "The cat sat on the mat. The cat sat on the mat. The cat"
    is_gpt2 = request.param == "gpt2"
    task = Continuation(model, tokenizer, text, [13, 198]) if is_gpt2 else Translation()
    task.unedited, _ = task.theirs()
    return task


@pytest.mark.parametrize(
    "names",
    [*([name] for name in list(NAMES)[:-1]), list(NAMES)[:-1], list(NAMES)],
    ids="+".join,
)
def test_edits_give_transformers_sequences(task, names):
    best = task.unedited[0]
    values = {
        "min_tokens": MAX_TOKENS - 1,
        "no_repeat_ngram": 2,
        "repetition_penalty": 3.0,
        "bad_words": [best[:2], [task.unedited[1][-2]]],
        "renormalize": True,
    }
    edits = {name: values[name] for name in names}
    expected = task.theirs(**edits)
    assert expected[0] != task.unedited
    assert task.ours(**edits) == expected


@pytest.mark.parametrize(
    ("width", "length_penalty", "early_stopping", "end_tokens"),
    [
        (4, 1.0, False, [50256]),
        (3, 2.0, "never", [13, 11]),
        (5, 0.0, True, [13, 198, 290]),
        (2, -0.5, False, [13]),
    ],
)
@pytest.mark.parametrize("text", ["The capital of France", "She opened the door and"])
def test_stopping_gives_transformers_sequences(
    model, tokenizer, text, width, length_penalty, early_stopping, end_tokens
):
    task = Continuation(model, tokenizer, text, end_tokens)
    options = {"length_penalty": length_penalty, "early_stopping": early_stopping}
    assert task.ours(width, 12, **options) == task.theirs(width, 12, **options)
