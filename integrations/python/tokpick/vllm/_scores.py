"""Logprobs, laid out as vLLM's engine reads them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tokpick
from tokpick._arrays import Floats, Ids, Logits
from tokpick.vllm._batch import Batch, log


class Scores(NamedTuple):
    """Column 0 is a row's own token, whose rank is given. The best tokens follow it."""

    ids: Ids
    values: Floats
    ranks: Ids


def lay_out(result: Any, top_n: int, wanted: NDArray[Any]) -> Scores:
    """From the result of `tokpick.step_batch`, in which each row wanted so many of the best."""
    shape = len(result.tokens), 1 + top_n
    scores = Scores(np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32), result.ranks)
    scores.ids[:, 0], scores.values[:, 0] = np.maximum(result.tokens, 0), result.logprobs
    best = slice(1, 1 + result.top_ids.shape[1])
    scores.ids[:, best], scores.values[:, best] = result.top_ids, result.top_logprobs

    # Where filters left fewer than were wanted, dropped tokens fill the list. vLLM makes a dict of
    # it, so a repeated id would hide a true entry.
    asked = np.arange(top_n) < wanted[:, np.newaxis]
    for row in np.flatnonzero((asked & (scores.ids[:, 1:] < 0)).any(axis=1)):
        ids = scores.ids[row, 1 : 1 + wanted[row]]
        unused = np.ones(len(ids), bool)
        unused[ids[(ids >= 0) & (ids < len(ids))]] = False
        ids[ids < 0] = np.flatnonzero(unused)[: np.count_nonzero(ids < 0)]
    return scores


def score_listed(scores: Scores, batch: Batch, row: int, listed: Sequence[int]) -> None:
    """Puts the listed tokens in place of a row's best. Raw scores differ as their logits do."""
    ids = np.array([scores.ids[row, 0], *listed])
    logits = batch.logits[row, ids].double().numpy()
    values = logits - logits[0] + scores.values[row, 0]
    if batch.grammar and batch.mask_rows is not None and batch.mask_rows[row] >= 0:
        words = batch.grammar.masks[batch.mask_rows[row], ids // 32]
        values[(words >> ids % 32) & 1 == 0] = -np.inf
    scores.ids[row, : len(ids)], scores.values[row, : len(ids)] = ids, values


def score_prompt(logits: Logits, tokens: NDArray[Any], top_n: int, *, as_logits: bool) -> Scores:
    """The scores of each row's next token. Nothing processes a prompt, so they are always raw."""
    result = tokpick.step_batch(
        logits,
        # Past the prompt's end a token is whatever the slot last held, and vLLM drops its row.
        given=tokens.clip(0, logits.shape[1] - 1),
        top_n=top_n,
        ranks=True,
        scores="raw_logits" if as_logits else "raw",
        threads="torch",
        raise_errors=False,
    )
    scores = lay_out(result, top_n, np.full(len(tokens), top_n))
    np.maximum(scores.ids, 0, out=scores.ids)
    scores.ids[:, 0] = tokens
    if result.errors:
        scores.values[list(result.errors)] = np.nan
        cause = next(iter(result.errors.values()))
        log.error("%d tokens of a prompt have NaN for logprobs: %s.", len(result.errors), cause)
    return scores
