"""What `results/` holds is what today's code makes of it."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import ROOT

from helpers import analysis, files, load, records, runs, training
from tools import accept, record

ENTRIES = record.entries()


def corpus_of(name, request):
    request.getfixturevalue("tatoeba" if name == "spanish" else "multi30k")  # or skip
    return ENTRIES[name].load_corpus()


def test_it_holds_every_entry_under_its_seed_and_only_systems_have_test_scores():
    folders = [path.parent for path in files.RESULTS.rglob(records.RECORD)]
    keys = files.read_json(runs.KEYS)
    assert sorted(folders) == sorted(files.RESULTS / name for name in keys.values())
    assert sorted(keys.values()) == sorted(ENTRIES)
    for key, name in keys.items():
        stored = load(name).record
        assert key.endswith(f"-{stored.config.seed}")
        assert keys[f"{key[:17]}-1234"] == name.partition("-seed")[0]
        assert (stored.test is None) == ("/" in name)


@pytest.mark.parametrize("name", [name for name in ENTRIES if "-seed-" not in name])
def test_this_code_finds_each_recorded_run(name, request):
    corpus_of(name, request)
    found = ENTRIES[name].job().find()
    assert found, "After a refactoring: make accept"
    assert found.folder == files.RESULTS / name


@pytest.mark.parametrize("name", record.WITH_WEIGHTS.split())
def test_committed_weights_give_the_recorded_loss_and_translations(name, request):
    assert accept.gives_its_outputs(load(name), corpus_of(name, request), count=100)


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_the_docs_test_scores_are_the_recorded_ones(page, request):
    text = (ROOT / page).read_text("utf-8")
    rows = re.findall(r"^\| `(\S+)` \|.*\| (\d+\.\d) \| (\d+\.\d) \|$", text, re.M)
    assert len(rows) > 5
    for name, *scores in rows:
        table = analysis.summary([load(name)], corpus_of(name, request))
        assert scores == [
            f"{table[kind][0]:.1f}" for kind in ("course BLEU", "sacreBLEU")
        ]


def test_a_recorded_run_is_found_and_takes_a_new_key_only_for_a_refactoring(
    quick, corpus, monkeypatch
):
    results = Path("results").resolve()
    for module in files, runs:
        monkeypatch.setattr(module, "RESULTS", results)
    monkeypatch.setattr(runs, "KEYS", results / "keys.json")
    files.write_json(runs.KEYS, {})
    entry = record.Entry(quick, lambda: corpus)
    assert record.record("rnnsearch", entry).record.test
    shutil.rmtree("runs")
    assert entry.job().find().is_recorded

    monkeypatch.setattr("helpers.identity.file_digest", lambda text: "refactored")
    assert not entry.job().find()
    accept.accept({"rnnsearch": entry})
    assert entry.job().find().is_recorded

    with pytest.raises(SystemExit, match="something else"):
        accept.accept(
            {"rnnsearch": entry._replace(config=replace(quick, hidden_dim=9))}
        )
    planned = training.planned
    monkeypatch.setattr(
        training, "planned", lambda c, made, total: planned(c, max(made, 1), total)
    )
    with pytest.raises(SystemExit, match="something else"):
        accept.accept({"rnnsearch": entry})
