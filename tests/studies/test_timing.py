from itertools import count

import pytest
from support import random_examples

from helpers import plots, run
from helpers.batching import collate, epoch_batches
from helpers.studies import timing


@pytest.mark.parametrize("pool", [1, 100])
def test_typical_batches_are_as_large_as_an_epochs(pool):
    def mean_size(batches):
        return sum(ids.numel() for batch in batches for ids in collate(batch)) / len(batches)

    examples = random_examples(3200, longest=30)
    epoch = mean_size(epoch_batches(examples, 16, pool, seed=1))
    assert mean_size(timing.typical_batches(examples, 16, pool, 5)) == pytest.approx(epoch, 0.05)


def test_the_warm_up_round_is_not_timed(either, corpus, monkeypatch):
    clock = (tick**2 for tick in count())  # the updates take 1, 5, 9 and 13 seconds
    monkeypatch.setattr(timing.time, "perf_counter", lambda: next(clock))
    assert timing.seconds_per_update(either, corpus, count=2) == 11


def test_the_time_axis_is_updates_at_the_given_pace(quick, corpus):
    figure = plots.plot_bleu_by_time({"mine": run(quick, corpus)}, {"mine": 6.0})
    [line] = figure.axes[0].lines
    assert list(line.get_xdata()) == [1, 2]  # two epochs of ten updates
