"""Real engines in this process. With TRITON_INTERPRET=1 they use the runner of x86 builds.
bench/lib must be on PYTHONPATH."""

import atexit
import functools
import logging
import os
import sys

import pytest

os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
os.environ.pop("VLLM_CPU_KVCACHE_SPACE", None)  # it would override each engine's small cache

import engines
import tiny_model


def pytest_sessionfinish(exitstatus):
    """Skips vLLM's exit handlers, which collect all garbage for each engine, and take minutes."""
    atexit.register(os._exit, int(exitstatus))
    atexit.register(sys.stdout.flush)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return tiny_model.write(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def ours(model):
    return engines.start(model, worker_cls=engines.WORKER)


@pytest.fixture(scope="session")
def pair(model):
    """Gives tokpick's engine and the stock one, both with these options."""

    @functools.cache
    def start(**options):
        stock = engines.start(model, enable_trace_replay=True, **options)
        return engines.start(model, worker_cls=engines.WORKER, **options), stock

    return start


@pytest.fixture(autouse=True)
def log():
    """The worker's warnings and errors. A test must take each one out, so none passes unawares
    because the stock sampler did the work."""
    lines = []

    def note(record):  # a filter, since vLLM removes handlers as it sets up its logging
        if record.levelno >= logging.WARNING:
            lines.append(record.getMessage())
        return True

    logger = logging.getLogger("vllm.tokpick")
    logger.addFilter(note)
    yield lines
    logger.removeFilter(note)
    assert lines == []
