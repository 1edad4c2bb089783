"""The project as it leaves the checkout: installed, or handed in."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import nbformat
import pytest
from support import ROOT, assert_clean, cells, printed, shown

from helpers import UserError, hand_in, load, run

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def call(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files(folder):
    return {str(p.relative_to(folder)): p.stat().st_mtime_ns for p in folder.rglob("*.*")}


@pytest.fixture
def checkout(tmp_path_factory):
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("copy") / "project", ignore=ignored)


def from_a_wheel(checkout):
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", checkout / "dist", checkout)
    return next(checkout.glob("dist/*.whl"))


def from_git(checkout):
    for command in "init", "add .", "-c user.name=a -c user.email=a@b commit --message=c":
        call("git", *command.split(), cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.fixture
def installed(request, checkout):
    """Runs `python -m helpers` from an installation, which must stay as it was."""
    site = checkout.with_name("site")
    call(*PIP, "install", *OFFLINE, "--target", site, request.param(checkout))
    shutil.rmtree(checkout)
    before = files(site)
    changes = {"PYTHONPATH": site, "TATOEBA_ZIP": "absent.zip", "CUDA_VISIBLE_DEVICES": ""}
    yield lambda *argv, **options: call(
        sys.executable, "-m", "helpers", *argv, env=os.environ | changes, **options
    )
    assert files(site) == before


@pytest.mark.parametrize("installed", [from_a_wheel, from_git], indirect=True)
def test_installed_it_translates_and_trains(installed, corpus):
    assert installed("translate", input="Ein Hund läuft.").startswith("A dog")
    Path("pairs.tsv").write_bytes("\n".join(map("\t".join, corpus.train)).encode())
    options = "--corpus pairs.tsv --source de:1 --target en:2 --set max_updates=1 --json"
    summary = json.loads(installed("train", "paper", *options.split()))
    assert Path(summary["folder"]).resolve().parent == Path.cwd() / "runs"


@pytest.mark.parametrize("installed", [from_a_wheel], indirect=True)
def test_installed_the_notebook_gives_its_saved_tables_even_without_tatoeba(multi30k, installed):
    installed("notebook")
    again = Path("machine_translation.ipynb")
    assert_clean(again)
    assert shown("text/html", again) == shown("text/html")
    assert "Test sacreBLEU" in printed(again)
    assert files(Path("figures")).keys() == files(ROOT / "figures").keys()


def test_the_submission_holds_the_project_and_the_notebook_as_html(checkout):
    (checkout / "runs").mkdir()
    (checkout / "runs/checkpoint.pt").touch()
    wanted = {name for name in files(checkout) if not any(x in name for x in ("runs/", "pycache"))}
    ready = ["--assume-old=.venv/ready", f"BIN={Path(sys.executable).parent}"]
    call("make", *ready, "submission", cwd=checkout)
    ZipFile(checkout / "build/machine_translation.zip").extractall()
    assert files(Path("machine_translation")).keys() == wanted | {"machine_translation.html"}
    html = Path("machine_translation/machine_translation.html").read_text()
    assert html.count('src="data:image/png') == len(shown("image/png"))
    assert not re.search(r"<script|<link|(src|href)=.http[^\"]*\.(js|css)|url\(.?http", html)
    prose = "".join(cell.source for cell in cells("markdown"))
    assert html.count('class="formula"') == prose.count("$$") // 2 > 10
    assert not re.search(r"\\(frac|sum|tanh|alpha)", html)


def test_a_students_submission_has_their_notebook_runs_and_figures(quick, corpus):
    with pytest.raises(UserError, match="File > Download"):
        hand_in("mine.ipynb")
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("Mine")]), "mine.ipynb"
    )
    Path("figures").mkdir()
    Path("figures/training.png").write_text("mine")
    done = run(quick, corpus, runs="drive/MyDrive/runs")
    ZipFile(hand_in("mine.ipynb", "drive/MyDrive/runs")).extractall()
    folder = Path("machine_translation")
    assert (folder / "figures/training.png").read_text() == "mine"
    assert cells("markdown", folder / "machine_translation.ipynb")[0].source == "Mine"
    assert load(folder / "runs" / done.folder.name).translator.translate(["Ein Mann."])
    assert not list(folder.glob("runs/*/*.pt"))
