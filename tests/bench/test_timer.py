"""The timer, on a simulated machine. Nothing here reads a clock."""

import math
import random

import pytest
from lib.timer import Slice, Timer


class Machine:
    """It slows steadily, its speed wanders by about 12%, and one slice in 200 is interrupted."""

    def __init__(self, seed):
        self.random, self.drift, self.wander = random.Random(seed), 0, 0

    def process(self, seconds, luck):
        """Each is faster or slower for life, by a factor whose deviation is `luck`."""
        seconds *= math.exp(self.random.gauss(0, luck))
        for _ in range(32):
            self.drift += 0.002
            self.wander = 0.95 * self.wander + self.random.gauss(0, 0.04)
            interruption = 0.5 * (self.random.random() < 0.005)
            noise = self.random.gauss(0, 0.03) + interruption
            yield Slice(seconds * math.exp(self.drift + self.wander + noise))


def speed_up(seed, truth, rounds, luck):
    machine, timer = Machine(seed), Timer(seed)
    for _ in range(rounds):
        timer.run_round({"old": machine.process(truth, luck), "new": machine.process(1, luck)})
    return timer.speed_up("new", over="old")


@pytest.mark.parametrize(
    ("truth", "rounds", "luck"), [(1, 3, 0), (1, 6, 0.1), (1.3, 6, 0), (1.3, 12, 0.1)]
)
def test_the_interval_holds_the_true_ratio_95_times_in_100(truth, rounds, luck):
    ratios = [speed_up(seed, truth, rounds, luck) for seed in range(1000)]
    assert 925 <= sum(ratio.low <= truth <= ratio.high for ratio in ratios) <= 975


def test_short_turns_take_out_what_the_machine_does_to_both():
    ratios = [speed_up(seed, 1, 6, luck=0) for seed in range(100)]
    assert max(ratio.high / ratio.value for ratio in ratios) < 1.035


def test_all_the_work_of_unequal_contenders_counts_and_one_round_bounds_nothing():
    timer = Timer()
    timer.run_round({"short": [Slice(1, 4)], "long": [Slice(1, 0), Slice(2, 5), Slice(1, 3)]})
    assert timer.speed_up("short", over="long") == (2, 0, math.inf)
