"""Every deliberate difference from the release, with its reason.

A scenario prints `may NAME` before an input of the kind that a correction changes. The right values
are pinned by the tests of the part corrected; here they are only let through.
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
        "Python's logprobs took a seed with no other parameter as a request for greedy sampling.",
        r"^logprobs",
    ),
    "draft-ends": Correction("Verification went on past an accepted end token.", r"^verify"),
    "draft-outside-row": Correction(
        "Ratio acceptance refused a drafted token outside the row, which is merely a wrong guess.",
        r"^verify status=1",
    ),
}
