"""Threads and forks. This file also runs on free-threaded Python, which has no torch here."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokpick

ROWS = np.random.default_rng(6).normal(0, 2.5, (16, 3000)).astype(np.float32)
PARAMS = {"temperature": 1.5, "top_p": 0.9, "seed": 3, "positions": 0}


def in_threads(work, count=4):
    start = threading.Barrier(count)

    def begin(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(begin, range(count)))


def results(threads):
    batch = tokpick.step_batch(ROWS, top_n=2, ranks=True, threads=threads, **PARAMS)
    return [array.tolist() for array in batch[:5]]


def threads_that_take_rows(threads=2):
    """Each thread waits at its first row, so one thread cannot take them all."""
    meeting, met = threading.Barrier(2, timeout=60), set()

    def meet(ids):
        if threading.get_ident() not in met:
            met.add(threading.get_ident())
            meeting.wait()
        return ids >= 0

    batch = tokpick.step_batch(ROWS, grammar=meet, threads=threads)
    assert batch.tokens.tolist() == ROWS.argmax(1).tolist()
    return len(met)


@pytest.mark.skipif(os.cpu_count() < 2, reason="the pool has no more threads than cores")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_the_pool_takes_rows_before_and_after_a_fork():
    assert threads_that_take_rows() == 2
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(threads_that_take_rows).get(120) == 2


def test_callers_share_the_pool_while_the_instruction_set_changes():
    expected, isas = results(1), tokpick.supported_isas()

    def work(number):
        for turn in range(50):
            tokpick.use_isa(isas[(number + turn) % len(isas)])
            assert results(1 + number**4) == expected

    in_threads(work)
    tokpick.use_isa("auto")


def test_a_shared_generator_gives_no_seed_twice():
    rng = tokpick.default_rng(1)
    taken = in_threads(lambda _: [rng.seeds(2) for _ in range(5000)])
    assert np.array_equal(np.sort(taken, None), np.sort(tokpick.default_rng(1).seeds(40_000)))


def test_a_shared_sampler_is_refused_and_never_corrupted():
    sampler = tokpick.Sampler(50, frequency_penalty=1)

    def work(token):
        accepted = 0
        while accepted < 20_000 + token:
            try:
                sampler.accept(token)
                accepted += 1
            except RuntimeError:
                pass

    in_threads(work)
    assert sampler.position == 80_006
    edited = [sampler.shortlist(np.zeros(4), 1, mask=np.arange(4) == t).logits[0] for t in range(4)]
    assert edited == [-20_000, -20_001, -20_002, -20_003]
    assert in_threads(lambda _: {sampler.clone().position for _ in range(50)}) == [{80_006}] * 4


def test_the_gil_is_released():
    """Only a thread that runs during the call can find the sampler in use."""
    sampler = tokpick.Sampler(1 << 20, temperature=1, typical_p=0.5)
    row, found = np.resize(ROWS, 1 << 20), threading.Event()

    def work(number):
        for _ in range(2000 if number else 10**7):
            try:
                if found.is_set():
                    return
                sampler.sample(row) if number else sampler.reset()
            except RuntimeError:
                found.set()

    in_threads(work, 2)
    assert found.is_set()
