"""The notebook's set-up, on a toy project and with a stand-in for Colab."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from support import ROOT

from helpers.colab import install_missing
from helpers.files import NOTEBOOK
from helpers.handin import read_notebook

[CELL] = [cell for cell in read_notebook(NOTEBOOK).cells if cell.id == "setup"]


@pytest.fixture
def toy(tmp_path_factory, monkeypatch):
    """A project, in a runtime that knows of none."""
    folder = tmp_path_factory.mktemp("origin") / "machine_translation"
    (folder / "helpers").mkdir(parents=True)
    shutil.copy(ROOT / "helpers/colab.py", folder / "helpers")
    monkeypatch.setattr(sys, "path", [each for each in sys.path if "python3" in each])
    monkeypatch.setattr(os, "environ", {"PATH": os.environ["PATH"]})
    monkeypatch.delitem(sys.modules, "helpers")
    return folder


@pytest.fixture
def colab(monkeypatch):
    """As colabtools: `upload` saves into the working folder, or is cancelled."""
    colab = SimpleNamespace(files=Mock(spec=["upload"]), drive=Mock(spec=["mount"]))
    colab.files.upload.side_effect = AssertionError("It asked for an upload.")
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    return colab


def zipped(folder, name="machine_translation"):
    return Path(shutil.make_archive(name, "zip", folder.parent, folder.name))


def set_up(**settings):
    """Run the cell with `settings` in its form's fields, and give the project."""
    defaults, body = CELL.source.split("\n\n", 1)
    variables = {}
    exec(defaults, variables)
    exec(body, variables | settings)
    return Path(sys.path[0])


def test_it_uses_the_project_around_it_and_fetches_nothing(toy, colab):
    zipped(toy, "older")
    shutil.copytree(toy, ".", dirs_exist_ok=True)
    assert (
        set_up(REPOSITORY=toy.as_uri(), ZIP_URL=(toy / "absent").as_uri()) == Path.cwd()
    )
    assert os.environ["RUNS_DIR"] == "runs"
    assert not list(Path().glob("machine_translation*"))


def test_it_unpacks_once_and_a_newer_zip_needs_a_restart(toy):
    os.utime(zipped(toy), (0, 0))
    zipped(toy / "helpers", "spa-eng")
    old = set_up()
    (old / "edited").touch()
    assert (set_up() / "edited").exists()
    sys.modules["helpers"] = SimpleNamespace(__file__=old / "helpers/__init__.py")
    (toy / "newer").touch()
    zipped(toy, "My project (1)")
    with pytest.raises(RuntimeError, match="restart the runtime"):
        set_up()
    del sys.modules["helpers"]
    assert (set_up() / "newer").exists()
    assert old.exists()


def test_a_cut_upload_is_asked_for_again(toy, colab):
    archive = zipped(toy)
    whole = archive.read_bytes()
    archive.write_bytes(whole[:200])
    uploads = iter([whole[:300], whole])
    colab.files.upload.side_effect = lambda: archive.write_bytes(next(uploads))
    assert set_up().name == "machine_translation"
    assert colab.files.upload.call_count == 2


def test_it_clones_without_a_shell_or_downloads(toy, capsys):
    with pytest.raises(AssertionError, match="beside this notebook"):
        set_up(REPOSITORY="$(touch sprung)")
    assert "fatal" in capsys.readouterr().out
    assert not Path("sprung").exists()
    served = zipped(toy, toy.parent / "served")
    for command in "init", "add .", "-c user.name=a -c user.email=a@b commit -m c":
        subprocess.run(["git", *command.split()], cwd=toy, check=True)
    assert set_up(REPOSITORY=toy.as_uri()) == Path.cwd() / toy.name
    shutil.rmtree(toy.name)
    assert set_up(ZIP_URL=served.as_uri()).parent.parent == Path.cwd()


def test_with_drive_your_work_goes_there_and_a_second_visit_needs_no_upload(toy, colab):
    names = "runs/mine/run.json", "data/a.csv", "mine.py"
    for name in names:
        (toy / name).parent.mkdir(parents=True, exist_ok=True)
        (toy / name).write_text("handed in")
    (toy / "yours.txt").write_text("\n".join(names))
    Path("mine.py").write_text("edited since")
    colab.files.upload.side_effect = lambda: zipped(toy)
    project = set_up(USE_DRIVE=True)
    runs = Path(os.environ["RUNS_DIR"])
    assert runs.is_relative_to(Path(*colab.drive.mount.call_args.args, "MyDrive"))
    assert (runs / "mine/run.json").read_text() == Path("data/a.csv").read_text()
    assert Path("mine.py").read_text() == "edited since"
    assert not (project / "mine.py").exists()

    shutil.rmtree(project.parent)  # a disconnect
    Path("machine_translation.zip").unlink()
    assert set_up(USE_DRIVE=True) == project
    assert colab.files.upload.call_count == 1


def test_it_installs_what_is_missing_with_the_held_versions_as_constraints(monkeypatch):
    def pip(command, **_):
        held = Path(command[5]).read_text().split()
        assert sorted(line.split("==")[0] for line in held) == [
            "ipython",
            "numpy",
            "torch",
        ]
        assert command[3:5] + command[6:] == ["install", "-c", "not-there>=1"]
        return Mock(returncode=1, stderr="No such package")

    Path("a.txt").write_bytes(b"torch>=2\r\nnot-there>=1\r\n\r\nhuggingface-hub>=1\r\n")
    monkeypatch.setattr(subprocess, "run", pip)
    with pytest.raises(RuntimeError, match="No such package"):
        install_missing(Path("a.txt"))
    install_missing(ROOT / "requirements.txt")
