"""Every deliberate difference from the release, with its reason.

A scenario prints `may NAME` before an input of the kind that a correction changes. The right values
are pinned by the tests of the part corrected; here they are only let through. A full run fails if a
correction is listed and never met.

These cannot show in a transcript:
- A beam's score no longer uses libm's pow, which differs between hosts, and may move by one ULP.
- A host's rounding mode and floating-point traps no longer affect a call.
- One for_generate(...) mixed up the answers of two threads, and of two calls of `generate`.
"""

from typing import NamedTuple


class Correction(NamedTuple):
    reason: str
    released: str = ""  # a pattern that the release's line must hold, where its fault shows


CORRECTIONS = {
    "finite-masks": Correction(
        "Engines mask with -1e4, -65504, -1e9 or -FLT_MAX. The release counted such logits in"
        " top-n-sigma's deviation and in dynamic temperature's n. One that DRY sinks as low is"
        " now left out too."
    ),
    "grammar-beats-minimum": Correction(
        "A mask that allowed only end tokens gave NO_CANDIDATE below min_tokens.",
        r"status=3|^batch",
    ),
    "vllm-bad-words": Correction(
        "vLLM matches a bad word within the answer. In its order the release matched in the prompt."
    ),
    "narrowing": Correction(
        "Rows of float64 or text were shifted by their maximum before narrowing, even if that token"
        " was then banned, and not at all beside a row with a repetition penalty."
    ),
    "seed-alone": Correction(
        "Python's logprobs took a seed or an order alone as a request for greedy sampling.",
        r"^logprobs",
    ),
    "draft-ends": Correction("Verification went on past an accepted end token.", r"^verify"),
    "draft-outside-row": Correction(
        "Ratio acceptance refused a drafted token outside the row, which is merely a wrong guess.",
        r"^verify status=1",
    ),
    "bad-row-alone": Correction(
        "One row's ill-typed parameter made Python's sample_batch raise for every row."
    ),
    "mask-of-flags": Correction(
        "Python read a mask with one integer for each token as words of 32 bits."
    ),
    "shared-copies": Correction("copy.copy of a Stopper, Choice or Beams shared its state."),
    "more-shapes": Correction(
        "Python refused boolean masks, masks with one or spare rows, logits of shape (B, 1, V),"
        " matrices in argmax, top_k and logsumexp, and a position for each row.",
        r"status=1|TypeError",
    ),
    "ids-in-files": Correction(
        "The command read a table's header or index of token ids as logits, or refused it."
    ),
    "empty-cells": Correction("The command dropped an empty cell between tabs, and shifted ids."),
    "more-inputs": Correction(
        "The command refused lines like `0: 1.5`, .npy types with no byte order, and --seed -1.",
        r"^run status=[12]",
    ),
}
