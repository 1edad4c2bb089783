"""Learning from other runs' translations of the training split."""

from dataclasses import replace
from pathlib import Path

import pytest

from helpers import BEST, TRANSFORMER, Config, Pair, extend, load, run
from helpers.store.results import record
from helpers.store.systems import System
from helpers.store.teachers import lessons
from helpers.studies import study, timing


@pytest.fixture(scope="module")
def plain(quick):
    return replace(quick, architecture="transformer", layers=1, subwords=200, max_length=500)


def test_lessons_are_the_teachers_new_translations_of_the_training_split(plain, corpus):
    teacher, german = run(plain, corpus), [pair.source for pair in corpus.train]
    wanted = set(map(Pair, german, teacher.translator.translate(german)))
    made = lessons([teacher, teacher], corpus, Path("runs"))
    assert sorted(made) == sorted(wanted - set(corpus.train))


def test_a_student_trains_on_the_lessons_too_with_the_real_splits_vocabulary(plain, corpus):
    student = run(replace(plain, teachers=(plain,), epochs=1), corpus)
    teacher = run(plain, corpus)
    assert not teacher.trained_now
    pairs = [*corpus.train, *lessons([teacher], corpus, Path("runs"))]
    tokens = sum(len(teacher.translator.target.encode(target)) - 1 for _, target in pairs)
    assert student.record.progress.target_tokens == tokens
    assert student.translator.target.model == teacher.translator.target.model
    assert load(student.folder).record == student.record
    assert (
        extend(student, 1, corpus).record.progress.updates == student.record.progress.updates + 10
    )


def test_recording_finishes_what_a_run_needs_before_the_run(plain, corpus, tmp_path):
    ensemble = Config(members=(plain, replace(plain, seed=1)))
    student = replace(plain, teachers=(ensemble,), epochs=1)
    assert student.needs == [*ensemble.members, ensemble]
    configs = {"student": student, "ensemble": ensemble, "plain": plain}
    systems = {name: System(c, lambda: corpus, group="steps") for name, c in configs.items()}
    done = record(systems, tmp_path / "results", tmp_path / "runs")
    assert list(done) == ["plain", "ensemble", "student"]
    assert done["student"].record.progress.updates > 10


def test_the_wait_counts_an_untrained_teacher_and_its_lessons(plain, corpus, monkeypatch, capsys):
    monkeypatch.setattr(timing, "_pace", lambda trainer, count: 60)
    teacher = replace(plain, epochs=1)
    student = replace(teacher, teachers=(teacher,))
    study.run_all({"student": student}, corpus, "runs")
    updates = sum(run(each, corpus).record.progress.updates for each in (teacher, student))
    assert f"in about {updates} min" in capsys.readouterr().out


def test_a_recorded_ensemble_teaches_with_its_members_stored_weights(multi30k, monkeypatch):
    monkeypatch.setattr("helpers.store.lookup.train", lambda *given: given[-1])
    monkeypatch.setattr("helpers.store.lookup.lessons", lambda teachers, *_: teachers[0])
    teacher = run(replace(TRANSFORMER, teachers=(BEST,)), multi30k)
    assert teacher.id == load("best").id
    assert teacher.is_recorded


@pytest.mark.parametrize("is_student", [False, True])
def test_only_a_student_keeps_its_last_weights_when_its_loss_has_risen(plain, corpus, is_student):
    teachers, parent = (plain,) * is_student, run(plain, corpus)
    config = replace(plain, teachers=teachers, parent=parent.id, learning_rate=1.0, max_updates=2)
    record = run(config, corpus).record
    lowest, last = record.progress.best.valid_loss, record.progress.curve[-1].valid_loss
    assert last > lowest + 0.01
    assert record.validation.loss == pytest.approx(last if is_student else lowest, abs=2e-3)
