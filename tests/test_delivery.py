"""The project as it leaves the checkout: installed, or zipped."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from support import ROOT
from test_notebook import PAGE, assert_clean, printed

from helpers.handin import read_notebook

NUMBER = r"\d+(?:\.\d+)?"
LEFT_OUT = r"\.|tests/released/(format|test)"
LISTED = (ROOT / "project_files.txt").read_text().splitlines()


def call(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path_factory):
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("copy") / "a", ignore=ignored)


def test_installed_from_git_it_translates_and_its_notebook_gives_the_saved_tables(
    checkout, multi30k
):
    for command in "init", "add .", "-c user.name=a -c user.email=a@b commit -m c":
        call("git", *command.split(), cwd=checkout)
    site = checkout.with_name("site")
    offline = "--no-deps", "--no-index", "--no-build-isolation", f"--target={site}"
    call(sys.executable, "-m", "pip", "install", *offline, f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    hidden = {"PYTHONPATH": site, "TATOEBA_ZIP": "absent", "CUDA_VISIBLE_DEVICES": ""}
    command = sys.executable, "-m", "helpers"
    said = call(*command, "translate", input="Ein Hund läuft.", env=os.environ | hidden)
    assert said.startswith("A dog")

    call(*command, "notebook", env=os.environ | hidden)
    again = read_notebook(Path("machine_translation.ipynb"))
    assert_clean(again)
    for cell, saved in zip(again.cells, PAGE.cells, strict=True):
        if "recorded" in cell.metadata.get("tags", []):  # the live run has its rounding
            now, then = (printed({"cells": [each]}) for each in (cell, saved))
            assert re.sub(NUMBER, "", now).split() == re.sub(NUMBER, "", then).split()
            now, then = (
                list(map(float, re.findall(NUMBER, each))) for each in (now, then)
            )
            assert now == pytest.approx(then, abs=0.25)  # rounding can break a tie


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs git's list of files")
def test_the_list_of_the_projects_files_is_up_to_date():
    tracked = call("git", "ls-files", cwd=ROOT).splitlines()
    wanted = [name for name in tracked if not re.match(LEFT_OUT, name)]
    assert wanted == LISTED, "Run `make file-list`."


def test_the_projects_zip_is_whole_small_and_takes_no_stray_file(checkout):
    for stray in "results/kaggle.json", "docs/diary.md", "private.py":
        (checkout / stray).write_text("TOKEN = 1")
    call(sys.executable, "-m", "helpers", "submit", cwd=checkout)
    path = checkout / "build/machine_translation.zip"
    assert path.stat().st_size <= 30e6
    names = [name.partition("/")[2] for name in ZipFile(path).namelist()]
    assert sorted(names) == sorted([*LISTED, "machine_translation.html", "yours.txt"])
