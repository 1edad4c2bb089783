"""The rest of the notebook's set-up.

Its cell runs this file by its path, since nothing may be installed yet. So it imports
nothing of the project's.
"""

import os
import shutil
import subprocess
import sys
import warnings
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

PROJECT = Path(__file__).resolve().parents[1]
# On Colab, replacing one of these takes minutes, or forces a restart.
NEVER_REPLACED = "torch", "numpy", "ipython"


def prepare(home: Path) -> None:
    """Make this copy of the project the one that Python imports. Runs go in `home`."""
    loaded = getattr(sys.modules.get("helpers"), "__file__", __file__)
    if Path(loaded).resolve().parents[1] != PROJECT:
        raise RuntimeError(f"To use {PROJECT.name}/, restart the runtime and run all.")
    sys.path.insert(0, str(PROJECT))
    os.environ["RUNS_DIR"] = str(home / "runs")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    warnings.filterwarnings("ignore", r"IProgress not found|\s*The secret `HF_TOKEN`")
    if (PROJECT / "requirements.txt").exists():  # an installation needs none
        install_missing(PROJECT / "requirements.txt")
    if (PROJECT / "yours.txt").exists() and Path.cwd() != PROJECT:
        move_own_work(home)


def install_missing(requirements: Path) -> None:
    """Install the absent ones of a file of `name>=version`."""
    installed = {
        each.name.lower().replace("_", "-") for each in metadata.distributions()
    }
    lines = [line for line in requirements.read_text().split("\n") if ">=" in line]
    missing = [line for line in lines if line.partition(">=")[0] not in installed]
    if not missing:
        return
    held = installed.intersection(NEVER_REPLACED)
    pins = [f"{name}=={metadata.version(name)}" for name in held]
    with TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(pins))
        command = [sys.executable, "-m", "pip", "install", "-c", str(constraints)]
        pip = subprocess.run(command + missing, capture_output=True, text=True)
    if pip.returncode:
        raise RuntimeError(f"Cannot install {missing}. pip says: {pip.stderr[-500:]}")


def move_own_work(home: Path) -> None:
    """Put a hand-in's runs, modules and data where its notebook looks for them."""
    for name in (PROJECT / "yours.txt").read_text("utf-8").splitlines():
        place = home / name if name.startswith("runs/") else Path(name)
        if place.exists():
            print(f"Your {place} is kept in place of the zip's.")
        else:
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(PROJECT / name, place)
        # Or else Python would import this one, and miss your edits.
        (PROJECT / name).unlink()
    (PROJECT / "yours.txt").unlink()
