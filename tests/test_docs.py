"""The code of these docs, and of the last release's, runs at a tiny size."""

import re
import shutil
from ast import literal_eval
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from support import ROOT, python_blocks, run_cell

import helpers
from helpers import Config

RELEASED = ROOT / "tests/released/examples"


@pytest.fixture
def page(brief, corpus, monkeypatch):
    """Runs a page's blocks of Python in order, and gives their names after each."""
    small = replace(brief, max_updates=1)
    for name in "BASE", "RNNSEARCH", "TRANSFORMER":
        monkeypatch.setattr(helpers, name, small)
    for module in helpers, helpers.runs:
        monkeypatch.setattr(module, "load_multi30k", lambda: corpus)
    Path("spa.txt").write_bytes("\n".join(map("\t".join, corpus.train)).encode())
    shutil.make_archive("spa-eng", "zip", base_dir="spa.txt")
    for name, lines in zip(
        ["big.src", "big.tgt"], zip(*corpus.train, strict=True), strict=True
    ):
        Path(name).write_bytes("\n".join(lines).encode())
    Path("final.csv").write_bytes(b"de,en\nEin Quokka.,A quokka.")
    Path("vectors.txt").write_text("man " + "0.5 " * 8)

    def blocks(path):
        names = {
            "__name__": "__main__",
            "helpers": helpers,
            "config": small,
            "corpus": corpus,
        }
        return [dict(run_cell(code, names)) for code in python_blocks(path)]

    return blocks


def has_trained_a_variant(names):
    table = names["table"]
    return table.loss.notna().all() and table.loss[1] != table.loss[0]


def test_the_releases_parts_train_and_are_compared(page):
    *parts, search, scored, edited = page(RELEASED / "extending.md")
    assert all(map(has_trained_a_variant, [*parts[:-1], edited]))
    assert parts[-1]["table"].verdict[1] == "no effect, so not trained"  # in one update
    assert search["shorter"][0].startswith("Two dogs")
    assert scored["table"].system[0].startswith("your run")


@pytest.mark.parametrize(
    ("name", "made"),
    [
        ("ablations", "table"),
        ("commands", "figure"),
        ("corpora", "run"),
        ("format", "helpers"),
        ("translating", "answer"),
    ],
)
def test_the_releases_other_examples_run(page, name, made):
    assert page(RELEASED / f"{name}.md")[-1][made] is not None


@pytest.mark.usefixtures("multi30k")
@pytest.mark.parametrize(
    "path", [RELEASED / "reports.md", ROOT / "docs/experiments.md"]
)
def test_the_reports_are_made_of_recorded_runs(path):
    names = run_cell("\n".join(python_blocks(path)))
    assert "\\begin{tabular}" in names["latex"]
    assert Path("lengths.pdf").exists()
    assert not Path("runs").exists()


def test_each_example_of_extending_trains_what_it_says(page):
    *parts, vectors, whole, own_loop = page(ROOT / "docs/extending.md")
    assert all(names["table"].loss.notna().all() for names in parts)
    translator = vectors["run"].translator
    row = translator.model.decoder.E(torch.tensor(translator.target["man"]))
    assert row.tolist() == [0.5] * 8
    assert has_trained_a_variant(whole)
    assert own_loop["table"].system[0] == "your model"


@pytest.mark.parametrize("name", ["runs", "text"])
def test_the_other_pages_run(page, name):
    assert page(ROOT / f"docs/{name}.md")


def test_every_setting_is_described_with_its_default():
    text = (ROOT / "docs/settings.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", text, re.M))
    described = re.findall(r"`(\w+)=(.*?)`", first_cells)
    assert {name: literal_eval(value) for name, value in described} == vars(Config())


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(
            r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")
        ):
            text = (page.parent / (name or page.name)).read_text("utf-8", "ignore")
            headings = re.findall(
                r"^#+ (.*)", re.sub(r"[^\w\n #-]", "", text.lower()), re.M
            )
            assert not anchor or anchor.replace("-", " ") in headings, (page, anchor)
