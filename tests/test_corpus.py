import json
import random
from dataclasses import replace
from unittest.mock import Mock

import datasets
import huggingface_hub
import pytest

import helpers
from helpers import Corpus, Pair, UserError
from helpers.extras.notebook import demo_corpus

# Without its memory of an earlier load.
load_multi30k = helpers.load_multi30k.__wrapped__


def write_splits(folder, corpus):
    for name, pairs in zip(
        ["train", "val", "test"], corpus.splits.values(), strict=True
    ):
        rows = [json.dumps({"en": pair.target, "de": pair.source}) for pair in pairs]
        (folder / f"{name}.jsonl").write_text("\n".join(rows))


def test_multi30k_has_its_published_sizes(multi30k):
    assert [len(pairs) for pairs in multi30k.splits.values()] == [29_000, 1_014, 1_000]


def test_one_changed_sentence_is_refused(tmp_path, monkeypatch, multi30k):
    write_splits(
        tmp_path, replace(multi30k, test=(Pair("Nein.", "No."), *multi30k.test[1:]))
    )
    monkeypatch.setenv("MULTI30K_DIR", str(tmp_path))
    with pytest.raises(UserError, match="not the expected text"):
        load_multi30k()


@pytest.mark.parametrize("folder", [".", "absent"])
def test_an_empty_or_missing_folder_says_how_to_get_the_corpus(monkeypatch, folder):
    monkeypatch.setenv("MULTI30K_DIR", folder)
    with pytest.raises(UserError, match=r"download train\.jsonl"):
        load_multi30k()


def test_without_a_folder_the_hub_is_asked(monkeypatch):
    def refuse(name):
        raise ConnectionError(f"asked for {name}")

    monkeypatch.delenv("MULTI30K_DIR", raising=False)
    monkeypatch.setattr(huggingface_hub, "HfApi", Mock())
    monkeypatch.setattr(datasets, "load_dataset", refuse)
    name = "bentrevett/multi30k"  # as the course's starter has it
    with pytest.raises(
        UserError, match=f"asked for {name}'.* https://huggingface.co/datasets/{name},"
    ):
        load_multi30k()


def test_the_hubs_tables_give_the_corpus(monkeypatch, multi30k):
    tables = {
        split: datasets.Dataset.from_list([{"en": en, "de": de} for de, en in pairs])
        for split, pairs in multi30k.splits.items()
    }
    monkeypatch.delenv("MULTI30K_DIR")
    monkeypatch.setattr(huggingface_hub, "HfApi", Mock())
    monkeypatch.setattr(datasets, "load_dataset", {"bentrevett/multi30k": tables}.get)
    assert load_multi30k() == multi30k


@pytest.mark.parametrize("seed", range(5))
def test_reversing_drops_the_training_pairs_that_would_leak_and_no_others(seed):
    rng = random.Random(seed)
    targets = [f"{rng.choice('aA')}{rng.randrange(30)}" for _ in range(60)]
    pairs = tuple(Pair(f"source {n}", target) for n, target in enumerate(targets))
    turned = Corpus("", ("de", "en"), pairs[:50], pairs[50:55], pairs[55:]).reversed()
    held_out = {target.upper() for target in targets[50:]}
    tested = {target.upper() for target in targets[55:]}
    expected = [pair[::-1] for pair in pairs if pair.target.upper() not in held_out]
    assert 0 < len(expected) < 50
    assert list(turned.train) == expected
    assert list(turned.test) == [pair[::-1] for pair in pairs[55:]]
    assert [*turned.validation] == [
        p[::-1] for p in pairs[50:55] if p[1].upper() not in tested
    ]
    assert turned.languages == ("en", "de")


def test_the_digests_that_stored_runs_are_known_by(multi30k):
    assert multi30k.fraction(0.25).digest.startswith("db4866f5996e")


def test_demo_splits_share_no_sentence():
    sources = [pair.source for pairs in demo_corpus().splits.values() for pair in pairs]
    assert len(set(sources)) == len(sources)


def test_the_three_files_beside_the_notebook_are_used(tmp_path, monkeypatch, multi30k):
    write_splits(tmp_path, multi30k)
    (tmp_path / "my-test-results.csv").write_text("a,b\n1,2\n")
    monkeypatch.delenv("MULTI30K_DIR")
    monkeypatch.setattr(huggingface_hub, "HfApi", None)
    assert load_multi30k() == multi30k


def test_a_hub_out_of_reach_is_status_3_with_one_message(monkeypatch, command):
    hub = Mock(**{"return_value.dataset_info.side_effect": OSError("429 Too Many")})
    monkeypatch.delenv("MULTI30K_DIR", raising=False)
    monkeypatch.setattr(huggingface_hub, "HfApi", hub)
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", Mock(return_value=None)
    )
    monkeypatch.setattr("helpers.extras.notebook.load_multi30k", load_multi30k)
    status, _, message = command("notebook")
    assert (status, message.count("\n")) == (3, 1)
    assert all(word in message for word in ("429 Too Many", "HF_TOKEN", "MULTI30K_DIR"))


def test_joining_keeps_each_caption_four_times_in_its_own_split(corpus):
    long = helpers.lengths.joined(corpus)
    for name, pairs in corpus.splits.items():
        for side in 0, 1:
            words = " ".join(pair[side] for pair in long.splits[name]).split()
            assert sorted(words) == sorted(4 * " ".join(p[side] for p in pairs).split())
