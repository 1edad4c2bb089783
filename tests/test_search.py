import math
from itertools import count, product
from unittest.mock import patch

import pytest
import torch
from support import never_end, new_trainer, random_examples
from torch.utils._python_dispatch import TorchDispatchMode

from helpers.batching import collate, pad
from helpers.errors import UserError
from helpers.search import beam_search, grow
from helpers.text import EOS, PAD, SOS, UNK


@torch.no_grad()
def log_probabilities(model, source, ids):
    """Teacher-forced, for each token of `ids`."""
    return model(*collate([(source, [SOS, *ids])]))[:, 0].log_softmax(-1)


def score(model, source, ids):
    return log_probabilities(model, source, ids)[range(len(ids)), ids].sum().item()


@pytest.fixture
def sources():
    return [source for source, _ in random_examples(6, seed=1)]


@pytest.mark.parametrize("unknown", ["ban", "allow"])
def test_wide_beam_equals_exhaustive_search(model, sources, unknown):
    words = range(4, 9) if unknown == "ban" else [UNK, *range(4, 9)]
    everything = [[*ids, EOS] for n in range(4) for ids in product(words, repeat=n)]
    scores = {tuple(ids): score(model, sources[0], ids) for ids in everything}
    for penalty in 0, 0.6, 1, 2:
        with patch("helpers.search.length_limits", return_value=torch.tensor([4])):
            [found] = beam_search(model, pad(sources[:1]), 300, unknown, penalty)
        assert sorted(hypothesis.ids for hypothesis in found) == sorted(everything)
        ranked = [scores[tuple(ids)] / len(ids) ** penalty for ids, _ in found]
        assert ranked == pytest.approx(sorted(ranked, reverse=True), abs=1e-4)


def search_to_the_limit(model, source, width):
    """Beam search over lists, with no cache or early stop. Gives (log p, ids)."""
    growing = [(0.0, [])]
    ended = []
    for steps_left in reversed(range(2 * len(source) + 6)):
        longer = []
        for total, ids in growing:
            log_p = log_probabilities(model, source, [*ids, EOS])[-1].tolist()
            allowed = [EOS, *range(4, 9)] if steps_left else [EOS]
            longer += [(total + log_p[token], [*ids, token]) for token in allowed]
        kept = sorted(longer, reverse=True)[: width - len(ended)]
        ended += [(total, ids) for total, ids in kept if ids[-1] == EOS]
        growing = [(total, ids) for total, ids in kept if ids[-1] != EOS]
    return ended


@pytest.mark.parametrize("width", [1, 3, 6])
def test_a_batch_ranks_as_a_plain_search_of_each_sentence(model, sources, width):
    expected = [search_to_the_limit(model, source, width) for source in sources]
    for penalty in 0, 1, 3:
        found = beam_search(model, pad(sources), width, length_penalty=penalty)
        for ours, ended in zip(found, expected, strict=True):
            ranked = sorted((-total / len(ids) ** penalty, ids) for total, ids in ended)
            assert [hypothesis.ids for hypothesis in ours] == [ids for _, ids in ranked]


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("sound_steps", [0, 1, 2])
def test_outputs_that_are_not_numbers_are_named(model, sources, width, sound_steps):
    advance = never_end(model).advance
    calls = count()

    def spoilt_step(state, token):
        logits, state = advance(state, token)
        if next(calls) >= sound_steps:
            logits[0, -1] = math.nan  # in one hypothesis of one sentence
        return logits, state

    model.advance = spoilt_step
    with pytest.raises(UserError, match="outputs are not numbers"):
        beam_search(model, pad(sources), width)


def test_each_hypothesis_has_its_teacher_forced_score(model, sources):
    for source, found in zip(sources, beam_search(model, pad(sources), 4), strict=True):
        assert len({tuple(hypothesis.ids) for hypothesis in found}) == 4
        for ids, log_probability in found:
            assert log_probability == pytest.approx(score(model, source, ids), abs=1e-3)
            assert not {PAD, SOS, UNK, EOS} & set(ids[:-1])


def test_length_limit_follows_the_source(model):
    never_end(model)
    sources = [[SOS, *[5] * words, EOS] for words in (0, 1, 40)]
    outputs = [found[0].ids for found in beam_search(model, pad(sources), 2)]
    assert [len(ids) for ids in outputs] == [10, 12, 90]
    assert all(ids[-1] == EOS for ids in outputs)


def test_search_makes_every_tensor_on_the_sources_device(model, sources):
    source = pad(sources)
    with torch.device("meta"):  # where a tensor made without a device would land
        found = beam_search(model, source, 3)
    assert found == beam_search(model, source, 3)


class Waits(TorchDispatchMode):
    """Counts the calls for which a host would wait for a GPU."""

    count = 0

    def __torch_dispatch__(self, call, types, args=(), kwargs=None):
        name = call.__name__.partition(".")[0]
        masked = name in ("index", "index_put_") and any(
            i is not None and i.dtype == torch.bool for i in args[1]
        )
        self.count += masked or name in (
            "nonzero",
            "_local_scalar_dense",
            "item",
            "is_nonzero",
            "bincount",
        )
        return call(*args, **kwargs or {})


@torch.no_grad()
def test_a_step_of_the_search_waits_for_the_device_once(model, sources):
    with Waits() as waits:
        steps = len(list(grow(model, pad(sources), 3)))
    assert waits.count == steps


def test_an_update_waits_for_the_device_once(either, corpus):
    trainer = new_trainer(either, corpus)
    with Waits() as waits:
        trainer.update(trainer.examples[:8])
    assert waits.count == 1


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_onednn_serves_a_large_search_on_amd_and_changes_no_translation(model):
    source, _ = collate(random_examples(20))
    kernel = torch.ops.mkldnn._linear_pointwise
    found = []
    for name in "Intel Xeon", "AMD EPYC":
        cpu = {"cpu_name": name, "avx512_f": True}
        spy = patch("torch.ops.mkldnn._linear_pointwise", wraps=kernel)
        with patch("torch.cpu.get_capabilities", return_value=cpu), spy as watched:
            found.append([best.ids for best, *_ in beam_search(model, source)])
        assert watched.called == ("AMD" in name)
    assert found[0] == found[1]
