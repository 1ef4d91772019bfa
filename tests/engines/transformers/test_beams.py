"""Beam search with edits, against transformers' `generate` on a decoder and an encoder-decoder."""

import pytest
import tokpick
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

T5 = "google/flan-t5-small"
WIDTH, MAX_TOKENS = 3, 16
# Tokpick's name for each edit, and transformers'.
NAMES = {
    "min_tokens": "min_new_tokens",
    "no_repeat_ngram": "no_repeat_ngram_size",
    "repetition_penalty": "repetition_penalty",
    "bad_words": "bad_words_ids",
    "renormalize": "renormalize_logits",
}


class Task:
    """A prompt on which each edit changes the answer. Subclasses run the model."""

    def theirs(self, **edits):
        output = self.model.generate(
            self.input_ids,
            num_beams=WIDTH,
            num_return_sequences=WIDTH,
            max_new_tokens=MAX_TOKENS,
            eos_token_id=self.end_tokens,
            pad_token_id=self.padding,
            return_dict_in_generate=True,
            output_scores=True,
            **{NAMES[name]: value for name, value in edits.items()},
        )
        answers = output.sequences[:, len(self.prompt) :].tolist()
        answers = [[token for token in answer if token != self.padding] for answer in answers]
        return answers, output.sequences_scores.tolist()

    def ours(self, **edits):
        beams = tokpick.Beams(
            WIDTH, MAX_TOKENS, end_tokens=self.end_tokens, prompt=self.prompt, **edits
        )
        output = self.forward(torch.tensor([self.prompt]), None)
        while (step := beams.step(output.logits[:, -1])) != ([], []):
            parents, tokens = map(torch.tensor, step)
            output.past_key_values.reorder_cache(parents)
            output = self.forward(tokens[:, None], output.past_key_values)
        results = beams.results()
        return [result.tokens for result in results], [result.score for result in results]


class Continuation(Task):
    def __init__(self, model, tokenizer):
        self.model, self.end_tokens, self.padding = model, [13, 198], 50255
        self.prompt = tokenizer.encode("The cat sat on the mat. The cat sat on the mat. The cat")
        self.input_ids = torch.tensor([self.prompt])

    def forward(self, tokens, cache):
        return self.model(tokens, past_key_values=cache)


class Translation(Task):
    def __init__(self):
        self.model = AutoModelForSeq2SeqLM.from_pretrained(T5).eval().requires_grad_(False)
        self.end_tokens, self.padding = [1], 32127
        self.prompt = [self.model.config.decoder_start_token_id]
        text = "Translate to German: I know, I know, I know."
        self.input_ids = AutoTokenizer.from_pretrained(T5)(text, return_tensors="pt").input_ids
        self.encoded = self.model.encoder(self.input_ids).last_hidden_state

    def forward(self, tokens, cache):
        encoded = (self.encoded.expand(len(tokens), -1, -1),)
        return self.model(encoder_outputs=encoded, decoder_input_ids=tokens, past_key_values=cache)


@pytest.fixture(scope="module", params=["gpt2", "flan-t5-small"])
def task(request, model, tokenizer):
    task = Continuation(model, tokenizer) if request.param == "gpt2" else Translation()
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
    expected, expected_scores = task.theirs(**edits)
    assert expected != task.unedited
    answers, scores = task.ours(**edits)
    assert answers == expected
    assert scores == pytest.approx(expected_scores, abs=1e-3)
