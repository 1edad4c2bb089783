"""What `results/` holds is what today's code makes of it."""

import pytest

from helpers import load, run
from helpers.data.multi30k import MULTI30K_DIGEST
from helpers.data.tatoeba import DIGEST as TATOEBA_DIGEST
from helpers.metrics import by_source, course_bleu
from helpers.store.ablations import BASE
from helpers.store.paths import RESULTS
from helpers.store.results import EXPERIMENTS, excerpt
from helpers.store.runs import recorded
from helpers.store.systems import STEPS, SYSTEMS


@pytest.fixture
def corpus(request, name):
    return request.getfixturevalue("tatoeba" if name == "spanish" else "multi30k")


def test_results_holds_the_named_systems():
    assert sorted(recorded()) == sorted(SYSTEMS)
    assert {path.name for path in RESULTS.glob("ablations/*")} == set(EXPERIMENTS)
    for name, system in SYSTEMS.items():
        assert load(name).record.config == system.config
        assert (recorded()[name] / "weights.safetensors").exists() == system.with_weights


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_recorded_experiment_is_named_and_has_no_weights_or_test_score(name, multi30k):
    folder, corpus = RESULTS / "ablations" / name, EXPERIMENTS[name].load_corpus()
    record = load(folder).record
    assert (record.config, record.corpus_digest) == (EXPERIMENTS[name].config, corpus.digest)
    assert record.progress.updates == BASE.max_updates or record.config.patience
    assert len(record.validation.translations["beam"]) == len(by_source(corpus.validation)[0])
    assert (record.test, list(folder.glob("*.safetensors"))) == (None, [])


def test_the_steps_to_best_are_recorded_with_no_test_score():
    assert {path.name for path in RESULTS.glob("steps/*")} == set(STEPS)
    for name, step in STEPS.items():
        folder = RESULTS / "steps" / name
        assert (load(folder).record.config, load(folder).record.test) == (step.config, None)
        assert (folder / "weights.safetensors").exists() == step.with_weights


def test_keys_never_change():
    """Users' runs are found by them."""
    assert SYSTEMS["paper"].config.key(MULTI30K_DIGEST) == "55144e79c84c"
    assert SYSTEMS["rnnsearch"].config.key(MULTI30K_DIGEST) == "16dc22394a99"
    assert SYSTEMS["spanish"].config.key(TATOEBA_DIGEST) == "1e4bfda6cb86"


@pytest.mark.parametrize("name", SYSTEMS)
def test_recorded_scores_follow_from_the_recorded_translations(name, corpus):
    record = run(SYSTEMS[name].config, corpus).record
    _, references = by_source(corpus.validation)
    bleu = course_bleu(record.validation.translations["beam"], references)
    assert bleu.value == pytest.approx(record.valid_bleu)
    again = excerpt(corpus, record.validation, record.test)
    assert again.samples == record.excerpt.samples
    assert again.test_sacre_bleu == pytest.approx(record.excerpt.test_sacre_bleu)
    assert excerpt(corpus, record.validation, record.test, seed=1).samples != again.samples


@pytest.mark.parametrize("name", ["best", *(n for n in SYSTEMS if SYSTEMS[n].with_weights)])
def test_committed_weights_reproduce_the_recorded_score(name, corpus):
    translator, record = load(name).translator, load(name).record
    sources, references = by_source(corpus.validation)
    bleu = course_bleu(translator.translate(sources), references)
    assert bleu.value == pytest.approx(record.valid_bleu, abs=0.05)  # rounding can break a tie
    loss = translator.loss(translator.encode(corpus.validation))
    assert loss == pytest.approx(record.validation.loss, abs=1e-4)
