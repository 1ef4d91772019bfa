"""Sampling inside transformers' `generate`."""

from typing import Any, Unpack

from tokpick._params import Params
from tokpick._sampler import Sampler, sample_batch


class Processor:
    """A logits processor that leaves only the sampled token, for a greedy `generate` to take."""

    def __init__(self, params: Params) -> None:
        self._params = params
        self._samplers: list[Sampler] = []
        self._seen: Any = None

    def _follow(self, input_ids: Any, vocab: int) -> None:
        """Input that is the last one plus a token goes on; any other is a new prompt."""
        if self._seen is not None and self._seen.equal(input_ids[:, :-1]):
            for sampler, token in zip(self._samplers, input_ids[:, -1].tolist(), strict=True):
                sampler.accept(token)
        else:
            self._samplers = [Sampler(vocab, **self._params) for _ in input_ids]
            for row, prompt in enumerate(input_ids.tolist()):
                self._samplers[row].update(seed=(self._params.get("seed", 0) + row) % 2**64)
                self._samplers[row].prompt(prompt)
        self._seen = input_ids.clone()

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self._follow(input_ids, scores.shape[-1])
        tokens, errors = sample_batch(scores.cpu(), self._samplers)
        if error := next(filter(None, errors), None):
            raise error
        only = scores.new_full(scores.shape, -float("inf"))
        for row, token in enumerate(tokens.tolist()):
            only[row, token] = 0
        return only


def for_generate(**params: Unpack[Params]) -> dict[str, Any]:
    """Arguments that make `generate` sample with tokpick. Row r of a batch gets seed + r.

    model.generate(**inputs, **tokpick.for_generate(temperature=0.8, top_p=0.95, seed=1))
    """
    return {"do_sample": False, "num_beams": 1, "logits_processor": [Processor(params)]}
