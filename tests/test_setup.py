"""The notebook's set-up cell, on a toy project and with a stand-in for Colab."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import nbformat
import pytest

from helpers.paths import NOTEBOOK, PACKAGE

[CELL] = [c for c in nbformat.read(NOTEBOOK, 4).cells if "setup" in c.metadata.get("tags", [])]


@pytest.fixture(autouse=True)
def _without_this_project(monkeypatch):
    monkeypatch.setattr(sys, "path", [p for p in sys.path if Path(p) != PACKAGE.parent])
    monkeypatch.setattr(os, "environ", dict(os.environ))


@pytest.fixture
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin") / "machine_translation"
    (folder / "helpers").mkdir(parents=True)
    (folder / "helpers/rnnsearch.py").write_text("# the model\n")
    (folder / "requirements.txt").write_text("# Bounds\ntorch>=2.11\nhuggingface_hub>=1.0\n")
    return folder


@pytest.fixture
def colab(monkeypatch):
    colab = SimpleNamespace(files=Mock(), drive=Mock())
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    return colab


def zipped(folder, name="machine_translation"):
    return Path(shutil.make_archive(name, "zip", folder.parent, folder.name))


def set_up(**settings):
    """Run the cell, with `settings` for its first paragraph's, and give its variables."""
    defaults, body = CELL.source.split("\n\n", 1)
    variables = {}
    exec(defaults, variables)
    exec(body, variables := variables | settings)
    return SimpleNamespace(**variables)


def test_it_uses_the_helpers_beside_it_and_asks_for_nothing(toy, colab, monkeypatch):
    shutil.copytree(toy, ".", dirs_exist_ok=True)
    monkeypatch.setattr(subprocess, "run", started := Mock())
    done = set_up()
    assert (done.project, done.RUNS, done.REPOSITORY) == (Path.cwd(), "runs", "")
    assert not any(mock.mock_calls for mock in (started, colab.files, colab.drive))


@pytest.mark.parametrize("name", ["machine_translation", "machine_translation (1)", "Project"])
def test_it_unpacks_the_zip_alone_and_a_second_run_changes_nothing(toy, name):
    zipped(toy, name)
    Path("data").mkdir()
    zipped(Path("data"), "spa-eng")
    Path("data").rmdir()
    model = set_up().project / "helpers/rnnsearch.py"
    model.write_text("# my changes\n")
    path = list(sys.path)
    assert Path(path[0]) == set_up().project == Path("machine_translation").resolve()
    assert (model.read_text(), sys.path) == ("# my changes\n", path)
    assert not Path("data").exists()


def test_colab_is_asked_for_the_zip_once(toy, colab):
    colab.files.upload.side_effect = lambda: zipped(toy)
    assert set_up().project == set_up().project == Path("machine_translation").resolve()
    assert colab.files.upload.call_count == 1


def test_it_clones_a_repository(toy):
    for command in "init", "add .", "-c user.name=a -c user.email=a@b commit --message=c":
        subprocess.run(["git", *command.split()], cwd=toy, check=True, capture_output=True)
    for _ in range(2):
        assert set_up(REPOSITORY=toy.as_uri()).project == Path("machine_translation").resolve()


def test_half_an_upload_or_a_wrong_address_gets_advice(toy, colab):
    archive = zipped(toy)
    archive.write_bytes(archive.read_bytes()[:200])
    for address in "", (toy / "absent").as_uri():
        with pytest.raises(FileNotFoundError, match="check REPOSITORY, or upload the whole zip"):
            set_up(REPOSITORY=address)
    assert not colab.files.upload.called


def test_it_installs_only_what_is_missing(toy, monkeypatch):
    (toy / "requirements.txt").write_bytes(b"torch>=99\r\nnot-there>=1\r\n\r\nipython>=7\r\n")
    zipped(toy)
    monkeypatch.setattr(subprocess, "run", started := Mock())
    set_up()
    started.assert_called_once_with(
        [sys.executable, "-m", "pip", "install", "--quiet", "not-there"], check=True
    )


def test_one_switch_keeps_runs_on_drive(toy, colab):
    zipped(toy)
    runs = Path(set_up(USE_DRIVE=True).RUNS).absolute()
    [mount_point] = colab.drive.mount.call_args.args
    assert runs.is_relative_to(Path(mount_point, "MyDrive"))
