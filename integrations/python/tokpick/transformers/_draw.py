"""The logits processor that stands in for the end of transformers' list, and draws."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers as hf

import tokpick

MAX_VOCAB = 1 << 24

# In the order that they run: each processor that tokpick has too, its name there, and how to read
# its setting. A minimum length is counted from the prompt's end.
COUNTERPARTS: list[tuple[str, str, Callable[[Any], Any]]] = [
    ("RepetitionPenaltyLogitsProcessor", "repetition_penalty", lambda p: p.penalty),
    ("NoRepeatNGramLogitsProcessor", "no_repeat_ngram", lambda p: p.ngram_size),
    ("NoBadWordsLogitsProcessor", "bad_words", lambda p: list(p.sequence_bias)),
    ("MinLengthLogitsProcessor", "min_tokens", lambda p: p.min_length),
    (
        "MinNewTokensLengthLogitsProcessor",
        "min_tokens",
        lambda p: p.prompt_length_to_skip + p.min_new_tokens,
    ),
    ("TemperatureLogitsWarper", "temperature", lambda p: p.temperature),
    ("TopKLogitsWarper", "top_k", lambda p: min(p.top_k, MAX_VOCAB)),
    ("TopPLogitsWarper", "top_p", lambda p: p.top_p),
    ("MinPLogitsWarper", "min_p", lambda p: p.min_p),
    ("TypicalLogitsWarper", "typical_p", lambda p: p.mass),
    ("EpsilonLogitsWarper", "epsilon_cutoff", lambda p: p.epsilon),
    ("EtaLogitsWarper", "eta_cutoff", lambda p: float(p.epsilon)),
]
_SORTING = {"top_k", "top_p", "typical_p"}


class Text(NamedTuple):
    """What a call's noise follows, besides its `input_ids`."""

    mask: Any
    contexts: list[list[int]]  # one for each input, which may become several rows


class _Drawn(torch.Tensor):  # type: ignore[misc]
    """Scores that know their tokens, and become a plain tensor once they have given them.

    The loop is told to be greedy, so it calls argmax. Answering that call keeps the scores true
    for `output_scores`, and saves writing and searching a matrix for tokens that are known.
    """

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        if function is not torch.argmax:
            raise RuntimeError("tokpick does not know this generation loop; remove the patch")
        scores = args[0]
        scores.__class__ = torch.Tensor
        return vars(scores).pop("tokens")


def with_tokens(scores: Any, tokens: Any) -> Any:
    """`scores`, whose argmax is now `tokens`."""
    drawn = scores.as_subclass(_Drawn)
    drawn.tokens = tokens
    return drawn


def _counterparts(processors: list[Any], own: list[Any], start: int) -> dict[str, Any]:
    """Removes what tokpick has too from the end of `processors`, and returns its parameters.

    The user's `own` processors always run as they are, and so does whatever comes before one.
    """
    params: dict[str, Any] = {}
    for kind, name, setting_of in reversed(COUNTERPARTS):
        if processors and type(processors[-1]) is getattr(hf, kind) and processors[-1] not in own:
            value = setting_of(processors.pop())
            params[name] = (
                max(value - start, params.get(name, 0)) if name == "min_tokens" else value
            )
    return params


class Draw:
    """The last logits processor of one call, with a sampler for each row."""

    def __init__(self, added: dict[str, Any], config: Any, text: Text, max_history: int) -> None:
        self._added, self._text, self._max_history = added, text, max_history
        if "seed" not in added:
            added["seed"] = int(torch.randint(2**63 - 1, ())) if config.do_sample else 0
        self._rng = tokpick.default_rng(added.pop("seed"))
        ends = config._eos_token_tensor
        self._ends = [] if ends is None else [end for end in ends.tolist() if 0 <= end < MAX_VOCAB]
        self._params: dict[str, Any] = {"temperature": int(bool(config.do_sample))}
        # Stock scores a greedy step with every token, after the penalties and biases.
        self._scores: Any = "processed" if config.do_sample else "unfiltered"
        self._reports_scores = config.return_dict_in_generate and config.output_scores
        self._samplers: list[tokpick.Sampler] = []
        self._penalty: float = 1
        self._drawn: list[int] = []
        self._finished: set[int] = set()

    def take_over(self, processors: list[Any], own: list[Any], start: int) -> None:
        """Takes the place of the processors that tokpick runs faster, and with the same result."""
        left = list(processors)
        if left and type(left[-1]) is hf.LogitNormalization and left[-1] not in own:
            left.pop()  # it changes no token
        else:
            self._scores += "_logits"
        taken = _counterparts(left, own, start) if self._params["temperature"] else {}
        if not self._ends:
            taken.pop("min_tokens", None)
        try:
            tokpick.check_params(MAX_VOCAB, end_tokens=self._ends, **taken)
            # Listing a whole row's scores takes a sort, which only some of stock's filters need.
            takes = bool(self._added or not self._reports_scores or _SORTING & taken.keys())
        except (tokpick.Error, TypeError):  # a value that only stock has, such as temperature=inf
            takes = False
        if takes:
            processors[:] = left
            self._params |= taken
        self._reports_scores = self._reports_scores and (takes or self._added)
        self._params |= self._added | {"end_tokens": self._ends}
        processors.append(self)

    def needs_all_logits(self, for_scores: bool) -> bool:
        if for_scores and not (self._reports_scores and "top_k" in self._params):
            return True
        return tokpick.needs_all_logits(**self._params)

    def has_history_of(self, penalty: Any) -> bool:
        """Whether the samplers could stand in for a repetition penalty that was not taken over."""
        mask, skipped = self._text.mask, getattr(penalty, "prompt_ignore_length", None)
        if mask is None or not torch.is_tensor(skipped):
            is_same = mask is None and skipped is None
        else:  # stock skips only the padding on the left
            is_same = (mask == 0).sum(1).equal(skipped)
        return is_same and not self._added and "repetition_penalty" not in self._params

    def _start(self, input_ids: Any, vocab: int) -> None:
        mask, contexts = self._text
        has_mask = mask is not None and mask.shape == input_ids.shape
        for row, prompt in enumerate(input_ids):
            sampler = self._rng.sampler(vocab, self._max_history, **self._params)
            sampler.context(contexts[row * len(contexts) // len(input_ids)])
            sampler.prompt(prompt[mask[row] != 0] if has_mask else prompt)
            self._samplers.append(sampler)

    def _follow(self, tokens: list[int]) -> None:
        for row, token in enumerate(tokens):
            self._samplers[row].accept(token)
            if token in self._ends or token != self._drawn[row]:  # padding took its place
                self._finished.add(row)

    def _processed(self, batch: tokpick.Batch, like: Any) -> Any:
        width = int((batch.top_ids >= 0).sum(1).max())
        ids = torch.from_numpy(batch.top_ids[:, :width]).long()
        values = torch.from_numpy(batch.top_logprobs[:, :width])
        scores = torch.full(like.shape, -torch.inf, dtype=values.dtype, device="cpu")
        # A short row's -1 and -inf change nothing here.
        return scores.scatter_reduce_(1, ids.clamp_(min=0), values, "amax").to(like.device)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        return self.step(input_ids, scores.cpu(), like=scores, threads="torch")

    def step(
        self, input_ids: Any, logits: Any, like: Any, penalty: float = 1, **options: Any
    ) -> Any:
        """`like` has the logits' shape and device, and is returned unless scores are reported.

        `penalty` is such a repetition penalty, if the logits have yet to get it.
        """
        if self._samplers:
            self._follow(input_ids[:, -1].tolist())
        else:
            self._start(input_ids, logits.shape[-1])
        if penalty != self._penalty:
            self._penalty = penalty
            for sampler in self._samplers:
                sampler.update(repetition_penalty=penalty)
        batch = tokpick.step_batch(
            logits,
            self._samplers,
            top_n=self._params.get("top_k", MAX_VOCAB) if self._reports_scores else None,
            scores=self._scores,
            raise_errors=False,
            **options,
        )
        for row in sorted(batch.errors.keys() - self._finished):
            raise batch.errors[row]
        scores = self._processed(batch, like) if self._reports_scores else like
        tokens = batch.tokens.clip(0)  # the loop pads a finished row
        self._drawn = tokens.tolist()
        return with_tokens(scores, torch.from_numpy(tokens).to(input_ids.device, torch.long))
