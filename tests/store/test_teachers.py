"""Learning from other runs' translations of the training split."""

from dataclasses import replace
from pathlib import Path

import pytest

from helpers import Config, Pair, extend, load, run
from helpers.store.results import record
from helpers.store.systems import System
from helpers.store.teachers import lessons


@pytest.fixture(scope="module")
def plain(quick):
    return replace(quick, architecture="transformer", layers=1, subwords=200, max_length=500)


@pytest.mark.parametrize("both_ways", [0, 0.5, 1])
def test_lessons_are_the_teachers_new_translations_of_the_training_split(plain, corpus, both_ways):
    teacher = run(replace(plain, both_ways=both_ways), corpus)
    german, english = zip(*corpus.train, strict=True)
    wanted = set(map(Pair, german, teacher.translator.translate(german)))
    if both_ways == 1:
        wanted |= set(map(Pair, teacher.translator.translate(english), english))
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
