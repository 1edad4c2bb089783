"""Several runs in one beam."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from conftest import CONFIGS
from support import random_examples

from helpers import Config, UserError, build_model, extend, load, run
from helpers.batching import collate
from helpers.config import with_settings
from helpers.report import commands
from helpers.report.plots import plot_training
from helpers.search import beam_search
from helpers.store import runs as records
from helpers.store.results import record
from helpers.store.runs import as_one
from helpers.store.systems import System
from helpers.store.train import new_translator
from helpers.studies import study
from helpers.text import SOS


@pytest.fixture
def mixed():
    torch.manual_seed(0)
    return build_model(Config(members=(CONFIGS["rnnsearch"], CONFIGS["transformer"])), 11, 9).eval()


@pytest.fixture
def pair(quick):
    return Config(members=(quick, replace(quick, architecture="transformer", layers=1)))


def test_it_predicts_the_mean_of_its_members_probabilities(mixed):
    source, target = collate(random_examples(5))
    first, second = (member(source, target).softmax(-1) for member in mixed.members)
    torch.testing.assert_close(mixed(source, target).exp(), (first + second) / 2)
    alpha = mixed.attention_maps(source, target)["alignment"]
    torch.testing.assert_close(alpha.sum(-1), torch.ones(alpha.shape[:2]))


def test_the_beam_reorders_every_members_state(mixed):
    examples = random_examples(4)
    for (x, _), found in zip(examples, beam_search(mixed, collate(examples)[0]), strict=True):
        for ids, score in found:
            source, target = collate([(x, [SOS, *ids])])
            forced = mixed(source, target).gather(-1, target[1:, :, None]).sum()
            assert score == pytest.approx(forced.item(), abs=1e-3)


def test_a_run_reuses_its_members_and_then_stands_alone(pair, corpus):
    first = run(pair.members[0], corpus)
    written = (first.folder / "run.json").stat().st_mtime_ns
    both, second = run(pair, corpus), run(pair.members[1], corpus)
    assert (both.trained_now, second.trained_now) == (True, False)
    assert (first.folder / "run.json").stat().st_mtime_ns == written
    assert both.record.parameters == first.record.parameters + second.record.parameters
    assert both.record.progress.updates == 40
    # The logarithm is concave, so the mean of two models beats their mean loss.
    assert 2 * both.record.validation.loss < sum(r.record.validation.loss for r in (first, second))
    moved = shutil.move(both.folder, "moved")
    shutil.rmtree("runs")
    sources = [source for source, _ in corpus.validation]
    assert load(moved).translator.translate(sources) == both.record.validation.translations["beam"]
    with pytest.raises(UserError, match="Extend its members"):
        extend(both, 1, corpus)
    with pytest.raises(UserError, match="no training curve"):
        plot_training({"both": both})


def test_a_recorded_one_reads_its_members_folders_and_notices_a_change(pair, corpus, tmp_path):
    systems = {"both": System(pair, lambda: corpus)}
    systems |= {f"m{i}": System(m, lambda: corpus, True) for i, m in enumerate(pair.members)}
    results = tmp_path / "results"
    done = record(systems, results, tmp_path / "runs")["both"]
    assert not list(done.folder.glob("*.safetensors"))
    sources = [source for source, _ in corpus.test]
    assert load(done.folder).translator.translate(sources) == done.record.test.translations["beam"]

    other = run(replace(pair.members[0], seed=1), corpus, runs="other")
    shutil.copytree(other.folder, results / "m0", dirs_exist_ok=True)
    replace(other.record, config=pair.members[0]).save(results / "m0")
    for _ in "changed", "missing":
        with pytest.raises(UserError, match="needs its members' folders"):
            load(done.folder).translator.translate(sources)
        shutil.rmtree(Path(results, "m0"), ignore_errors=True)


def test_a_member_recorded_without_weights_is_trained(pair, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "RESULTS", tmp_path / "results")
    for i, member in enumerate(pair.members):
        record({str(i): System(member, lambda: corpus, i == 0)}, records.RESULTS, Path("gone"))
    run(pair, corpus)
    made = {config.key(corpus.digest) for config in (pair, pair.members[1])}
    assert {folder.name for folder in Path("runs").iterdir()} == made


def test_the_wait_counts_each_untrained_member_once(pair, corpus, monkeypatch, capsys):
    monkeypatch.setattr(study, "training_minutes", lambda config, corpus: 7)
    run(pair.members[0], corpus)
    done = study.run_all({"second": pair.members[1], "both": pair}, corpus, "runs")
    assert "in about 7 min on this machine: second; both\n" in capsys.readouterr().out
    assert done["both"].record.config == pair


def test_recording_one_records_its_members_too(pair, corpus, tmp_path, monkeypatch):
    systems = {
        f"m{i}": System(m, lambda: corpus, True, "steps") for i, m in enumerate(pair.members)
    }
    systems |= {"both": System(pair, lambda: corpus), "other": System(Config(), lambda: corpus)}
    monkeypatch.setattr(commands, "STARTING_POINTS", systems)
    assert (
        commands.main(
            ["record", "both", f"--results={tmp_path}/results", f"--runs={tmp_path}/runs"]
        )
        == 0
    )
    assert {path.parent.name for path in Path("results").rglob("run.json")} == {"m0", "m1", "both"}
    assert load("results/both").translator.translate([corpus.test[0].source])


def test_settings_belong_to_the_members(pair, quick, corpus):
    changed = with_settings(pair, {"dropout": "0.5"})
    assert [member.dropout for member in changed.members] == [0.5, 0.5]
    assert changed.key("corpus") != pair.key("corpus")
    with pytest.raises(UserError, match="no dropout of its own"):
        replace(pair, dropout=0.5)
    for other in replace(quick, subwords=200), pair:
        with pytest.raises(UserError, match="single models with the same subwords"):
            Config(members=(quick, other))
    with pytest.raises(UserError, match="vocabularies differ"):
        as_one([new_translator(replace(quick, min_freq=n), corpus) for n in (1, 9)])
