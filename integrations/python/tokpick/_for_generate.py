"""Arguments that make one call of transformers' `generate` sample with tokpick."""

import secrets
import threading
from typing import Any, Unpack

from tokpick._batch import step_batch
from tokpick._keywords import Params
from tokpick._sampler import Sampler


class Processor(threading.local):
    """A logits processor that leaves only the sampled token, for a greedy `generate` to take.

    Each thread has its own sequences.
    """

    def __init__(self, params: Params) -> None:
        self._params = params
        self._samplers: list[Sampler] = []
        self._seen: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Processor, (self._params,), vars(self)

    def start_again(self) -> None:
        self._seen = None

    def _follow(self, input_ids: Any, vocab: int) -> None:
        """Input that is the last one plus a token goes on; any other is a new prompt."""
        if self._seen is not None and input_ids.shape[1] and self._seen.equal(input_ids[:, :-1]):
            for sampler, token in zip(self._samplers, input_ids[:, -1].tolist(), strict=True):
                sampler.accept(token)
        else:
            seed = self._params.get("seed", 0)
            seed = secrets.randbits(64) if seed is None else seed
            self._samplers = [Sampler(vocab, **self._params) for _ in input_ids]
            for row, prompt in enumerate(input_ids.tolist()):
                self._samplers[row].update(seed=(seed + row) % 2**64)
                self._samplers[row].prompt(prompt)
        self._seen = input_ids.clone()

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self._follow(input_ids, scores.shape[-1])
        batch = step_batch(scores.cpu(), self._samplers)
        for error in batch.errors.values():
            raise error
        only = scores.new_full(scores.shape, -float("inf"))
        for row, token in enumerate(batch.tokens.tolist()):
            only[row, token] = 0
        return only


class Processors(list[Any]):
    """Tells its processor when a call of `generate` begins.

    The input cannot show that, since a call on the last one's output looks like one more step.
    But `generate` takes this list's length as it begins, and then works on a list of its own.
    """

    def __len__(self) -> int:
        for processor in self:
            if isinstance(processor, Processor):
                processor.start_again()
        return super().__len__()


def for_generate(**params: Unpack[Params]) -> dict[str, Any]:
    """Arguments that make `generate` sample with tokpick. `tokpick.transformers.patch` does more.

    model.generate(**inputs, **tokpick.for_generate(temperature=0.8, top_p=0.95, seed=1))

    No seed means 0, and row r of a batch gets seed + r.
    """
    return {"do_sample": False, "num_beams": 1, "logits_processor": Processors([Processor(params)])}
