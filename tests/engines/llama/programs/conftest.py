"""TOKPICK_LLAMA names the PREFIX of tools/build-llama.sh, and TOKPICK_GGUF SmolLM2-135M-Instruct.
bench/lib must be on PYTHONPATH."""

import contextlib
import os
from pathlib import Path

import pytest
from llama_server import llama_server


@pytest.fixture(scope="session")
def prefix():
    return Path(os.environ["TOKPICK_LLAMA"])


@pytest.fixture(scope="session")
def model():
    return Path(os.environ["TOKPICK_GGUF"])


@pytest.fixture(scope="session")
def start(prefix, model):
    """Starts the stock server and tokpick's, with the same options."""

    @contextlib.contextmanager
    def both(*options):
        with (
            llama_server(prefix, model, *options, tokpick=False) as stock,
            llama_server(prefix, model, *options, tokpick=True) as ours,
        ):
            yield stock, ours

    return both


@pytest.fixture(scope="module")
def servers(start):
    with start("--parallel", 1, "--ctx-size", 256, "--context-shift") as pair:
        yield pair
