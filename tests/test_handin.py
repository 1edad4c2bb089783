"""What a student's zip holds, under `make run`, in JupyterLab and on Colab."""

import base64
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock
from zipfile import ZipFile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import helpers
from helpers import UserError, hand_in, handin, runs

ZIP = Path("build/machine_translation.zip")
OWN = "machine_translation.ipynb"
LAST = "HAND_IN = True\nif HAND_IN:\n    helpers.hand_in()"
ERROR = new_output("error", ename="E", evalue="", traceback=[])


def create(*names, text=""):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture(autouse=True)
def _a_toy_project(monkeypatch):
    create("project/project_files.txt", text="project_files.txt")
    monkeypatch.setattr(handin, "PROJECT", Path("project").resolve())
    monkeypatch.setattr(runs, "used", set())


def executed(*sources):
    notebook = new_notebook(cells=[new_markdown_cell("Prose")])
    for count, source in enumerate(sources, start=1):
        output = new_output("stream", text=helpers.version())
        notebook.cells.append(
            new_code_cell(source, execution_count=count, outputs=[output])
        )
    return notebook


def packed(name):
    return ZipFile(ZIP).read(f"machine_translation/{name}").decode()


def yours():
    return set(packed("yours.txt").splitlines())


@pytest.fixture
def in_a_kernel(monkeypatch):
    """Calls `hand_in` as JupyterLab's or Colab's kernel does, after `history`."""

    def call(notebook, history=None, colab=False, **options):
        history = history or [cell.source for cell in notebook.cells[1:]]
        shell = Mock(**{"get_parent.return_value": {"content": {"allow_stdin": True}}})
        shell.history_manager.input_hist_raw = ["", *history]

        def save(data, **_):
            notebook.cells[-1].outputs = [new_output("display_data", data=data)]
            nbformat.write(notebook, "any name.ipynb")

        monkeypatch.setattr(handin, "get_ipython", lambda: shell)
        monkeypatch.setattr(handin, "display", save)
        monkeypatch.setattr(handin, "time", Mock())
        if colab:
            reply = SimpleNamespace(
                blocking_request=lambda *_, **__: {"ipynb": notebook}
            )
            monkeypatch.setitem(sys.modules, "google.colab", colab)
            monkeypatch.setitem(sys.modules, "google.colab._message", reply)
        hand_in(**options)

    return call


@pytest.mark.parametrize("history", ["a c b c", "a b c b", "a b c x", "b c", "a B c"])
@pytest.mark.parametrize("colab", [None, Mock()])
def test_cells_must_have_run_once_each_in_order_as_they_stand(
    in_a_kernel, history, colab
):
    notebook = executed("a", "b", "c", LAST)
    with pytest.raises(UserError, match="once each, in order"):
        in_a_kernel(notebook, [*history.split(), LAST], colab)
    assert not ZIP.exists()
    in_a_kernel(notebook, [*history.split(), LAST], colab, old_outputs=True)
    in_a_kernel(notebook, [*history.split(), LAST, "a", "b", "c", LAST, LAST], colab)
    assert ZIP.exists()


@pytest.mark.parametrize(
    "spoil",
    [
        {"execution_count": 9},
        {"execution_count": None},
        {"outputs": [ERROR]},
        {"outputs": [new_output("stream", text="helpers/ at version 0123abcd")]},
    ],
)
def test_submit_has_the_same_rule(command, spoil):
    notebook = executed("a", "b", "c")
    nbformat.write(notebook, OWN)
    assert command("submit")[0] == 0
    notebook.cells[2].update(spoil)
    nbformat.write(notebook, OWN)
    assert "No zip was made" in command("submit")[2]
    assert command("submit", "--old-outputs")[0] == 0


def test_the_version_follows_the_code_and_not_the_comments():
    texts = "a = 1", "a = 1  # one", "a = 2"
    versions = [helpers.version({Path(): text}) for text in texts]
    assert versions[0] == versions[1] != versions[2]


def test_from_colab_it_names_no_author_is_turned_off_and_is_downloaded(
    in_a_kernel, capsys
):
    notebook = executed("a", LAST)
    notebook.metadata.update(colab={"authorship_tag": "Ada"}, widgets={"Ada": {}})
    for cell in notebook.cells:
        cell.metadata.update(executionInfo={"user": {"displayName": "Ada"}}, tags=["x"])
        cell.pop("execution_count", None)
    colab = Mock()
    in_a_kernel(notebook, colab=colab)
    assert "Ada" not in packed(OWN) + packed("machine_translation.html")
    last = nbformat.reads(packed(OWN), 4).cells[-1]
    assert (last.source, last.outputs) == (LAST.replace("True", "False"), [])
    assert last.metadata == {"tags": ["x"]}
    colab.files.download.assert_called_once_with(str(ZIP))
    assert f"{ZIP.stat().st_size / 1e6:.1f} MB" in capsys.readouterr().out


def test_it_holds_your_loaded_modules_used_runs_and_named_files_only(
    in_a_kernel, brief, corpus, monkeypatch
):
    create("mine/__init__.py", "mine/part.py", "unused.py", "diary.txt", "report.pdf")
    create("data/ü b.csv", "data/.env", "project/kaggle.json", "project/helpers/new.py")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    __import__("mine.part")
    folder = helpers.run(brief, corpus, runs="drive/MyDrive/runs").folder
    helpers.load("rnnsearch")
    in_a_kernel(executed("a", LAST), include=["./report.pdf", "data/"])
    stored = "run.json", "spellings.json", "vocabularies.json", "weights.safetensors"
    expected = {"mine/__init__.py", "mine/part.py", "report.pdf", "data/ü b.csv"}
    assert yours() == expected | {f"runs/{folder.name}/{name}" for name in stored}
    assert len(ZipFile(ZIP).namelist()) == len(yours()) + 5
    assert not packed("helpers/new.py")

    os.utime("mine/part.py", (3e9, 3e9))
    with pytest.raises(UserError, match="was edited since it ran"):
        in_a_kernel(executed("a", LAST))
    del sys.modules["mine"], sys.modules["mine.part"]


@pytest.mark.parametrize("name", ["report.pfd", ".."])
def test_what_is_not_in_the_folder_cannot_be_included(name):
    with pytest.raises(UserError, match="Cannot include"):
        handin.pack(executed("a"), Path.cwd(), [name])


def test_markdowns_images_are_in_the_html_copy():
    create("figures/a.png", text="a picture")
    notebook = executed("a")
    notebook.cells[0].source = "![A](figures/a.png)"
    handin.pack(notebook, Path.cwd())
    assert base64.b64encode(b"a picture").decode() in packed("machine_translation.html")


def test_make_run_packs_once_it_has_saved_and_a_failure_replaces_nothing(
    command, monkeypatch
):
    monkeypatch.setattr("helpers.extras.notebook.load_multi30k", Mock())
    create("report.pdf")
    asking = LAST.replace("()", "(include='report.pdf')")
    nbformat.write(executed("import helpers", asking), OWN)
    assert command("notebook")[0] == 0
    assert yours() == {"report.pdf"}
    nbformat.write(executed("1 / 0"), OWN)
    before = Path(OWN).read_bytes()
    assert "ZeroDivisionError" in command("notebook")[2]
    assert Path(OWN).read_bytes() == before
