import random

import pytest
from support import random_examples

from helpers.batching import epoch_batches


@pytest.mark.parametrize("seed", range(20))
def test_an_epoch_holds_every_example_once(seed):
    rng = random.Random(seed)
    examples = random_examples(rng.randint(1, 200), seed)
    size = rng.randint(1, 30)
    batches = epoch_batches(
        examples, size, rng.randint(1, 5), seed, rng.choice([None, 3])
    )
    assert sorted(example for batch in batches for example in batch) == sorted(examples)
    assert len(batches) == -(-len(examples) // size)


def test_the_papers_batches_are_sorted_twenty_at_a_time():
    batches = epoch_batches(random_examples(3200, longest=30), 80, 20, seed=0)
    lengths = [len(target) for batch in batches for _, target in batch]
    assert {len(batch) for batch in batches} == {80}
    assert lengths == sorted(lengths[:1600]) + sorted(lengths[1600:]) != sorted(lengths)


def test_seed_and_epoch_decide_the_order():
    examples = random_examples(100)
    orders = [
        epoch_batches(examples, 5, 4, *key) for key in [(0, 0), (0, 0), (0, 1), (1, 0)]
    ]
    assert orders[0] == orders[1]
    assert orders[2] != orders[0] != orders[3]
