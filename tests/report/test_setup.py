"""The notebook's set-up, on a toy project and with a stand-in for Colab."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import nbformat
import pytest

import helpers
from helpers.report import colab as set_up_module
from helpers.report.colab import prepare
from helpers.store.paths import NOTEBOOK, PACKAGE

[CELL] = [c for c in nbformat.read(NOTEBOOK, 4).cells if "setup" in c.metadata.get("tags", [])]
MODEL, LAST = "helpers/rnnsearch.py", "results/transformer/weights.safetensors"


@pytest.fixture(autouse=True)
def _without_this_project(monkeypatch):
    monkeypatch.setattr(sys, "path", [p for p in sys.path if Path(p) != PACKAGE.parent])
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setitem(vars(helpers), "prepare", Mock())


@pytest.fixture
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin") / "machine_translation"
    for name in MODEL, LAST:
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text("# the model\n")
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
    exec(defaults, variables := {})
    exec(body, variables := variables | settings)
    helpers.prepare.assert_called_with(variables["project"])
    assert (variables["project"] / LAST).exists()
    return SimpleNamespace(**variables)


def test_it_uses_the_helpers_beside_it_and_asks_for_nothing(toy, colab):
    shutil.copytree(toy, ".", dirs_exist_ok=True)
    done = set_up()
    assert (done.project, done.RUNS, done.REPOSITORY) == (Path.cwd(), "runs", "")
    assert not colab.files.mock_calls + colab.drive.mock_calls


@pytest.mark.parametrize("name", ["machine_translation", "machine_translation (1)", "Project"])
def test_it_unpacks_the_zip_alone_and_a_second_run_changes_nothing(toy, name):
    zipped(toy, name)
    zipped(toy / "results", "spa-eng")
    model = set_up().project / MODEL
    model.write_text("# my changes\n")
    path = list(sys.path)
    assert Path(path[0]) == set_up().project
    assert (model.read_text(), sys.path) == ("# my changes\n", path)
    assert not Path("results").exists()


def test_a_newer_zip_is_used_and_the_older_copy_is_kept(toy):
    os.utime(zipped(toy), (0, 0))
    old = set_up().project
    (toy / MODEL).write_text("# newer\n")
    zipped(toy, "machine_translation (1)")
    assert (set_up().project / MODEL).read_text() == "# newer\n"
    assert (old / MODEL).read_text() == "# the model\n"


def test_a_cut_upload_is_named_and_asked_for_again(toy, colab, capsys):
    archive = zipped(toy)
    archive.write_bytes(archive.read_bytes()[:200])
    with pytest.raises(FileNotFoundError, match="upload the whole"):
        set_up()
    assert "machine_translation.zip is incomplete" in capsys.readouterr().out
    colab.files.upload.side_effect = lambda: zipped(toy, "machine_translation (1)")
    assert set_up().project == set_up().project
    assert colab.files.upload.call_count == 2


def test_a_half_unpacked_folder_is_named_and_never_used(toy, colab, capsys):
    for name in "machine_translation", ".unpacking/machine_translation":
        shutil.copytree(toy / "helpers", f"{name}/helpers")
    colab.files.upload.side_effect = lambda: zipped(toy)
    set_up()
    assert "machine_translation/ is only half unpacked" in capsys.readouterr().out


def test_it_downloads_or_clones_and_a_failed_clone_has_gits_reason(toy):
    with pytest.raises(RuntimeError, match="does not appear to be a git repository"):
        set_up(REPOSITORY=toy.as_uri())
    for command in "init", "add .", "-c user.name=a -c user.email=a@b commit --message=c":
        subprocess.run(["git", *command.split()], cwd=toy, check=True, capture_output=True)
    assert set_up(REPOSITORY=toy.as_uri()).project == set_up(REPOSITORY=toy.as_uri()).project
    shutil.rmtree("machine_translation-clone")
    assert set_up(ZIP_URL=zipped(toy, toy.parent / "served").as_uri()).project.parent == Path.cwd()


def test_with_drive_a_second_visit_needs_no_upload(toy, colab):
    colab.files.upload.side_effect = lambda: (colab.drive.mount.assert_called(), zipped(toy))
    runs = Path(set_up(USE_DRIVE=True).RUNS).absolute()
    assert runs.is_relative_to(Path(*colab.drive.mount.call_args.args, "MyDrive"))
    for path in Path().glob("machine_translation*"):  # a disconnect
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    set_up(USE_DRIVE=True)
    assert colab.files.upload.call_count == 1


def test_it_installs_what_is_missing_names_what_is_old_and_replaces_nothing(monkeypatch, capsys):
    Path("requirements.txt").write_bytes(
        b"torch>=99\r\nnot-there>=1\r\n\r\ntqdm>=99\r\nnumpy>=1\r\n"
    )
    monkeypatch.setattr(set_up_module, "PROJECT", Path())
    monkeypatch.setattr(subprocess, "run", pip := Mock(return_value=Mock(returncode=0)))
    os.environ["HF_TOKEN"] = "mine"
    prepare()
    [command], (out, err) = pip.call_args.args, capsys.readouterr()
    assert [word.partition("==")[0] for word in command[5:]] == ["not-there>=1", "torch", "numpy"]
    assert [line.split()[0] for line in err.splitlines()] == ["torch", "tqdm"]
    assert "-U torch" not in err
    assert out == f"Using the project in {PACKAGE.parent.name}/.\n"
    assert "HF_HUB_DISABLE_IMPLICIT_TOKEN" not in os.environ


def test_a_new_copy_in_a_kernel_that_has_the_old_one_asks_for_a_restart(toy):
    with pytest.raises(helpers.UserError, match="Restart the runtime"):
        prepare(toy)
