import random
from pathlib import Path

from helpers.text import EOS, SOS

ROOT = Path(__file__).resolve().parent.parent


def random_examples(count, seed=0, longest=7):
    """Ragged pairs of ids for the `model` fixture; a side may have no words at all."""
    rng = random.Random(seed)

    def sentence(vocabulary):
        return [SOS, *rng.choices(range(4, vocabulary), k=rng.randint(0, longest)), EOS]

    return [(sentence(11), sentence(9)) for _ in range(count)]


def never_end(model):
    *_, bias = model.parameters()  # the output layer's comes last in both models
    bias.data[EOS] = -1e4
    return model


def outcome(run):
    """All of a run that doesn't depend on the clock."""
    record = run.record
    curve = [
        (p.update, p.learning_rate, p.train_loss, p.valid_loss, p.greedy_bleu)
        for p in record.progress.curve
    ]
    return record.weights_sha256, record.validation, record.progress.target_tokens, curve
