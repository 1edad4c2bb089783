"""The rest of the notebook's set-up, once the project is found. It imports none of its packages."""

import os
import subprocess
import sys
import warnings
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from helpers.errors import UserError, warn
from helpers.store.paths import PACKAGE, PROJECT

NEVER_REPLACED = ("torch", "numpy", "ipython")  # on Colab that takes minutes, or forces a restart


def prepare(project: Path = PACKAGE.parent) -> None:
    """Say which copy is in use, install what is missing, and name what is too old."""
    if project != PACKAGE.parent:
        raise UserError(
            f"{project.name} is ready, but Python has already loaded {PACKAGE.parent.name}. "
            "Restart the runtime, and run this cell again."
        )
    place = "this folder" if project == Path.cwd() else f"{project.name}/"
    print(f"Using the project in {place}.")
    _install_what_is_missing()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    warnings.filterwarnings("ignore", "IProgress not found")  # progress bars here are plain text
    warnings.filterwarnings("ignore", r"\s*The secret `HF_TOKEN` does not exist")


def _install_what_is_missing() -> None:
    lines = [line for f in PROJECT.glob("requirements.txt") for line in f.read_text().splitlines()]
    bounds = dict(line.split(">=") for line in lines if ">=" in line and line[0] != "#")
    present = {
        name: metadata.version(name) for name in bounds if any(metadata.distributions(name=name))
    }
    for name, version in present.items():
        if Version(version) < Version(bounds[name]):
            cure = "a newer runtime" if name in NEVER_REPLACED else f"!pip install -U {name}"
            warn(f"{name} {version} is older than {bounds[name]}. If a cell fails, try {cure}.")
    if missing := [f"{name}>={bound}" for name, bound in bounds.items() if name not in present]:
        held = [f"{name}=={present[name]}" for name in NEVER_REPLACED if name in present]
        command = [sys.executable, "-m", "pip", "install", "--quiet", *missing, *held]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise UserError(f"Cannot install {', '.join(missing)}. pip says: {done.stderr[-500:]}")
