"""What was written against the release 3b8925d, or stored with it, still works."""

import importlib
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
import torch
from support import ROOT, printed

import helpers
from helpers import load, run
from helpers.commands.notebook import execute
from helpers.metrics import by_source
from helpers.store.runs import stored

RELEASE = "3b8925d"
STORED = ROOT / "tests/released/format-1"


def released(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        pytest.skip("needs the project's git history")
    return done.stdout


def test_every_released_function_and_class_is_at_its_old_path():
    for path in released("ls-tree", "--name-only", RELEASE, "helpers/").split():
        module = importlib.import_module(path[:-3].replace("/", ".").removesuffix(".__init__"))
        source = released("show", f"{RELEASE}:{path}")
        names = re.findall(r"^(?:def |class |(?=[A-Z_]+ =))([A-Za-z]\w*)", source, re.MULTILINE)
        names += re.findall(r'^    "(\w+)",$', source, re.MULTILINE) if "__init__" in path else []
        assert [name for name in names if not hasattr(module, name)] == [], path


@pytest.mark.parametrize("folder", sorted(STORED.glob("finished/*")), ids=lambda path: path.name)
def test_a_stored_run_keeps_its_key_and_its_translations(folder, corpus):
    runs = shutil.copytree(folder.parent, "runs")
    found = run(load(folder).record.config, corpus, runs=runs)
    assert (found.trained_now, found.folder.name) == (False, folder.name)
    sources, validation = by_source(corpus.validation)[0], found.record.validation
    assert found.translator.translate(sources) == validation.translations["beam"]
    loss = found.translator.loss(found.translator.encode(corpus.validation))
    assert loss == pytest.approx(validation.loss, abs=1e-5)
    assert found.typist.answer(["ein hut"])[0].sentences[0].startswith("Ein ")


def test_a_stored_checkpoint_resumes_to_where_the_release_ended(corpus):
    [whole] = map(load, STORED.glob("whole/*"))
    resumed = run(whole.record.config, corpus, runs=shutil.copytree(STORED / "interrupted", "runs"))
    assert resumed.resumed_from == 25
    weights = (each.translator.model.state_dict() for each in (resumed, whole))
    torch.testing.assert_close(*weights, atol=2e-3, rtol=0)


def test_every_recorded_run_keeps_its_settings_and_its_scores():
    paths = released("ls-tree", "-r", "--name-only", RELEASE, "results/").split()
    for path in (path for path in paths if path.endswith("run.json")):
        old = json.loads(released("show", f"{RELEASE}:{path}"))
        new = load((ROOT / path.replace("/best/", "/three-models/")).parent)
        assert helpers.Config(**old["config"]).key(old["corpus_digest"]) == new.record.key
        assert (old["valid_bleu"], old["weights_sha256"]) == (
            new.record.valid_bleu,
            new.record.weights_sha256,
        )
    assert all(load(folder).fits_the_code for folder in stored())


def test_the_released_notebook_runs_unchanged_and_gives_its_scores(multi30k, monkeypatch):
    monkeypatch.setenv("TATOEBA_ZIP", "absent.zip")
    old = Path("released.ipynb")
    old.write_text(text := released("show", f"{RELEASE}:machine_translation.ipynb"))
    nbformat.write(nbformat.reads(text, 4), "machine_translation.ipynb")
    scores = (
        re.findall(r"^ *[\w-]+ +\d\d\.\d\s\[.*?\] +\d\d\.\d\s\[.*?\]", printed(p), re.M)
        for p in (old, execute())
    )
    before, after = scores
    assert len(before) >= 6
    assert after[-1].split()[0] == "best"  # the name goes with the best ensemble of the day
    assert after[:-1] == before[:-1]


def test_the_released_best_is_still_found_by_its_configuration(multi30k):
    old = json.loads(released("show", f"{RELEASE}:results/best/run.json"))
    found = run(helpers.Config(**old["config"]), multi30k)
    assert (found.is_recorded, found.record.test.translations) == (
        True,
        old["test"]["translations"],
    )
    sources = by_source(multi30k.validation)[0][:30]
    assert found.translator.translate(sources) == old["validation"]["translations"]["beam"][:30]


@pytest.mark.parametrize("page", ["ablations", "commands", "corpora"])
def test_the_released_docs_snippets_run(page, quick, corpus, monkeypatch):
    """At a tiny size. The starter's page is unchanged, and has a test of its own."""
    small = replace(quick, max_updates=2, validations_per_epoch=1)
    monkeypatch.setattr("helpers.store.ablations.BASE", small)
    for name in "RNNSEARCH", "TRANSFORMER":
        monkeypatch.setattr(helpers, name, small, raising=False)
    for name in "helpers.load_multi30k", "helpers.store.lookup.load_multi30k":
        monkeypatch.setattr(name, lambda: corpus, raising=False)
    Path("spa.txt").write_bytes("\n".join(map("\t".join, corpus.train)).encode())
    shutil.make_archive("spa-eng", "zip", base_dir="spa.txt")
    [code] = re.findall(r"```python\n(.*?)```", released("show", f"{RELEASE}:docs/{page}.md"), re.S)
    exec(code, names := {"helpers": helpers})
    assert len(names["table"]) == 3 if page == "ablations" else names["run"].trained_now
