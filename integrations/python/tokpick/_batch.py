"""A step of many sequences in one call."""

import ctypes
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tokpick import _native
from tokpick._arrays import (
    Floats,
    Grammars,
    Ids,
    Logits,
    Mask,
    PerRow,
    as_numpy,
    by_row,
    flat,
    probabilities,
    rows_of,
)
from tokpick._keywords import Params
from tokpick._params import NUMBERS, Error
from tokpick._sampler import Sampler

_NO_ARRAYS: tuple[Any, ...] = (None,) * 6
Scores = Literal[
    "raw", "processed", "unfiltered", "raw_logits", "processed_logits", "unfiltered_logits"
]


class Batch(NamedTuple):
    """What `step_batch` gives; None where it was not asked for.

    A row without a token has -1 for ids, -inf for logprobs, the rank 0 and the entropy +inf.
    """

    tokens: Ids
    logprobs: Floats | Any = None
    ranks: Ids | Any = None
    top_ids: Ids | Any = None
    top_logprobs: Floats | Any = None
    errors: Mapping[int, Error] = {}
    entropies: Floats | Any = None  # a pickle holds the fields by place, so new ones come last


@functools.cache
def _torch_openmp() -> int:
    """The address of GOMP_parallel in the OpenMP runtime that torch uses, or 0 if it has none."""
    import torch

    function = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return 0 if function is None else ctypes.c_void_p.from_buffer(function).value or 0


def team_of(threads: int | Literal["torch"]) -> tuple[int, int]:
    """How many threads, and the address of their OpenMP runtime or 0."""
    if threads != "torch":
        return threads, 0
    import torch

    return torch.get_num_threads(), _torch_openmp()


def step_batch(
    logits: Logits,
    settings: Sequence[Sampler | None] | Sequence[Params | None] | None = None,
    *,
    positions: PerRow = None,
    mask: Mask = None,
    mask_rows: PerRow = None,
    grammar: Grammars = None,
    given: PerRow = None,
    follows: PerRow = None,
    draft: PerRow = None,
    acceptance: Literal["match", "ratio"] = "match",
    draft_probs: Any = None,
    top_n: PerRow = None,
    ranks: bool = False,
    entropies: bool = False,
    scores: Scores = "raw",
    accept: bool = False,
    out: Batch | None = None,
    threads: int | Literal["torch"] = 1,
    raise_errors: bool = True,
    **params: Any,
) -> Batch:
    """Samples or scores every row. An argument for each row may have the logits' leading axes.

    settings: for each row a sampler, or a dict that is laid over `params`. None skips the row.
    params: those of `Params`, where a number may be an array with one for each row. A single seed
        gives each row a stream of its own, and no seed means fresh entropy.
    positions: how many tokens each row has generated, which a seed needs; samplers know their own.
    mask_rows: which row of `mask` each row has, or -1 for none.
    given: a token to score rather than draw; -1 draws, and -2 skips the row.
    follows, draft: if follows[r] is true, row r goes on from row r - 1 and its drafted token,
        draft[r - 1]. It has the settings of that row and the next position, and gets a token only
        if the drafted one passes, as in `Sampler.verify`.
    top_n: asks for the token's logprob and for this many of the best; -1 for none in that row.
    ranks: asks how many tokens are at least as likely as the token, itself included.
    entropies: asks for each row's entropy, in nats.
    scores: what those are of. "raw" is the row behind its mask, "processed" the distribution that
        is drawn from, and "unfiltered" that with no filter, at the temperature (1 if it is 0).
    accept: whether each sampler accepts its tokens.
    out: arrays or tensors to fill, such as an earlier result. They may have spare rows.
    threads: a count, or "torch" for the OpenMP threads that torch computes on.
    raise_errors: if False, a bad row gets the token -1 and an entry in `errors`, and spoils no
        other. If True it raises, and no sampler accepts anything.
    """
    is_matrix = getattr(logits, "ndim", None) == 2
    if not is_matrix:
        positions, mask_rows = (
            flat(logits, positions, "positions"),
            flat(logits, mask_rows, "mask_rows"),
        )
        given, top_n = flat(logits, given, "given"), flat(logits, top_n, "top_n")
        follows, draft = flat(logits, follows, "follows"), flat(logits, draft, "draft")
        params |= {name: flat(logits, params[name], name) for name in NUMBERS.intersection(params)}
    rows = rows_of(logits, mask, grammar, mask_rows)
    natives = None
    if settings is not None:
        natives = [each._native if isinstance(each, Sampler) else each for each in settings]
    arrays = _NO_ARRAYS
    if out is not None:
        count = len(rows[0]) if rows[0].ndim == 2 else 1
        offered = zip((*out[:5], out.entropies), (0, 0, 0, 1, 1, 0), strict=True)
        arrays = tuple(
            None if each is None else _output(each, axes)[:count] for each, axes in offered
        )
    team, openmp = team_of(threads)
    # fmt: off
    results = _native.step_batch(
        rows, natives, params, positions, given, follows, draft, acceptance,
        probabilities(draft_probs), top_n, ranks, entropies, scores, accept, arrays, team, openmp,
        raise_errors,
    )
    # fmt: on
    if not is_matrix:
        results = [by_row(logits, each) for each in results]
    return Batch._make(results)


def _output(values: Any, own_axes: int) -> Any:
    """With one axis of rows, and then `own_axes` more."""
    if not hasattr(values, "shape"):  # numpy would fill a copy of it
        raise TypeError(f"out must hold arrays or tensors, not {type(values).__name__}")
    array = as_numpy(values)[0]
    leading = array.ndim - own_axes
    if leading > 1 and array.flags.c_contiguous:
        return array.reshape(math.prod(array.shape[:leading]), *array.shape[leading:])
    return array
