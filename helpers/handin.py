"""The zip to hand in: the project, the notebook, its HTML copy, and what is yours.

A kernel cannot see its notebook. Colab sends it when asked. Elsewhere `hand_in` shows
a new mark, and waits for a saved file that holds it.
"""

import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from os.path import relpath
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZipFile

from IPython import get_ipython
from IPython.display import display

from helpers import files, identity, runs
from helpers.errors import UserError
from helpers.files import NOTEBOOK, PROJECT

TOP = Path(NOTEBOOK.stem)  # the zip's one folder
PATIENCE = 180  # seconds; JupyterLab saves by itself every 120
CALL = re.compile(r"(?m)^[^#\n]*\bhand_in\(")
HIDDEN = re.compile(r"(^|/)(\..|__pycache__|build/)")
# The rest of a notebook's metadata may name its author, as Colab's does in every cell.
KEPT = {"kernelspec", "language_info", "accelerator", "tags", "cellView", "jupyter"}


def version(package: dict[Path, str] = identity.LOADED) -> str:
    """Names the code of helpers/ that is running. The notebook prints this first."""
    digests = list(map(identity.file_digest, package.values()))
    return f"helpers/ at version {identity.digest(digests)}"


def hand_in(*, include: str | Iterable[str] = (), old_outputs: bool = False) -> None:
    """Zip the project with this notebook, its modules, its runs and `include`."""
    shell = get_ipython()
    if not hasattr(shell, "kernel"):
        raise UserError("Outside a notebook, run `python -m helpers submit`.")
    names = [include] if isinstance(include, str) else [*include]
    used = [each for each in runs.used if not each.is_relative_to(files.RESULTS)]
    request: dict[str, Any] = {
        "include": list(map(relpath, names + _modules(old_outputs))),
        "runs": [relpath(each) for each in used if each.exists()],
        "old_outputs": old_outputs,
    }
    mark = f"(hand-in {uuid4().hex[:8]})"

    def show(message: str) -> None:  # `make run` and `submit` find the request there
        display({"text/plain": message}, raw=True, metadata={"hand_in": request})

    colab = sys.modules.get("google.colab")
    is_watched = colab or shell.get_parent()["content"].get("allow_stdin")
    if not is_watched:
        show("The zip is made once this is saved: by `make run`, or by `submit`.")
        return
    notebook = _from_colab()
    if not notebook:
        upload = "Choose File > Download > .ipynb, and drag that into the Files pane."
        show(f"{upload if colab else 'Save this notebook now, with Ctrl+S.'} {mark}")
        notebook = _once_saved(mark)
    history = shell.history_manager.input_hist_raw
    archive = pack(notebook, Path(), history=history, **request)
    if colab:
        colab.files.download(str(archive))


def _modules(old_outputs: bool) -> list[str]:
    """The files of the loaded modules in this folder, but for the project's."""
    found = []
    for name, module in list(sys.modules.items()):
        names = getattr(module, "__dict__", {})
        file = Path(relpath(str(names.get("__file__"))))
        top = name.partition(".")[0]
        if top != "helpers" and file.parts[0] in (top, f"{top}.py"):
            compiled = Path(str(names.get("__cached__")))  # written as it was loaded
            is_old = (
                compiled.exists() and compiled.stat().st_mtime < file.stat().st_mtime
            )
            if is_old and not old_outputs:
                raise UserError(
                    f"{file} was edited since it ran. Restart, and run all."
                )
            found.append(str(file))
    return found


def _from_colab() -> Any:
    import nbformat  # slow to import, and only handing in needs it

    with suppress(Exception):  # the request is private to Colab, so may fail in any way
        ask = sys.modules["google.colab._message"].blocking_request
        return nbformat.v4.to_notebook(ask("get_ipynb", timeout_sec=60)["ipynb"])


def _once_saved(mark: str) -> Any:
    for _ in range(PATIENCE):
        time.sleep(1)
        for path in Path().glob("[!.]*.ipynb"):
            with suppress(OSError, ValueError, UserError):  # it may be half written
                if mark in path.read_text("utf-8"):
                    return read_notebook(path)
    raise UserError(
        f"No zip was made: save this notebook in {Path.cwd()} while it waits."
    )


def read_notebook(path: Path) -> Any:
    """The notebook in a file."""
    import nbformat

    with files.reading(path):
        return nbformat.read(path, as_version=4)


def request_in(notebook: Any) -> dict[str, Any]:
    """What its call of `hand_in` asked for, if that ran."""
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if "hand_in" in output.get("metadata", {}):
                return output.metadata.hand_in
    return {}


def is_current(notebook: Any, history: list[str] | None) -> bool:
    """Whether its cells ran once each, in order, without error, on today's helpers/.

    A kernel's `history` has the code that ran. A saved notebook has only counts.
    """
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    cells = [
        cell for cell in code if cell.source.strip() and not CALL.search(cell.source)
    ]
    if history:
        ran = [each.strip() for each in history if not CALL.search(each)]
        in_order = ran[-len(cells) :] == [cell.source.strip() for cell in cells]
    else:
        counts = [cell.get("execution_count") or 0 for cell in cells]
        in_order = all(counts) and counts == [*range(min(counts), max(counts) + 1)]
    outputs = str([cell.outputs for cell in cells])
    versions = set(re.findall(r"helpers/ at version \w+", outputs))
    has_failed = "'output_type': 'error'" in outputs
    return (
        in_order and not has_failed and versions <= {version(identity.package_text())}
    )


def pack(
    notebook: Any,
    folder: Path,
    include: Iterable[str] = (),
    runs: Iterable[str] = (),
    old_outputs: bool = False,
    history: list[str] | None = None,
) -> Path:
    """Zip the project with a notebook that runs in `folder`, and give the zip."""
    import nbformat
    from nbconvert import HTMLExporter

    if not (old_outputs or is_current(notebook, history)):
        raise UserError(
            "No zip was made, as the outputs may not be this code's. The cells must "
            "have run once each, in order and without error, since helpers/ last "
            "changed. Restart and run all, or pass old_outputs=True (--old-outputs)."
        )
    with files.reading(PROJECT / "project_files.txt"):
        listed = (PROJECT / "project_files.txt").read_text().splitlines()
    paths = [*map(PROJECT.joinpath, listed), *PROJECT.glob("helpers/**/*.py")]
    contents = {path.relative_to(PROJECT): path for path in paths}
    yours = _included(include, folder)
    for run in runs:  # without its checkpoints
        for path in filter(_is_result, (folder / run).iterdir()):
            yours[Path("runs", path.parent.name, path.name)] = path

    _clean(notebook)
    resources = {"metadata": {"name": TOP.name, "path": str(folder)}}
    html, _ = HTMLExporter(embed_images=True).from_notebook_node(notebook, resources)
    made = {
        NOTEBOOK.name: nbformat.writes(notebook),
        f"{TOP}.html": html,
        "yours.txt": "\n".join(name.as_posix() for name in yours.keys() - contents),
    }
    zipped = BytesIO()
    with ZipFile(zipped, "w", ZIP_DEFLATED, strict_timestamps=False) as z:
        for title, text in made.items():
            z.writestr(f"{TOP}/{title}", text)
        for name, path in (contents | yours).items():
            if str(name) not in made:
                with files.reading(path):
                    z.write(path, TOP / name)
    archive = folder / "build" / f"{TOP}.zip"
    files.write(archive, zipped.getvalue())
    print(f"Saved {relpath(archive)}: {zipped.tell() / 1e6:.1f} MB.")
    print(f"Yours in it: {', '.join([*include, *runs]) or 'only the notebook'}.")
    return archive


def _is_result(path: Path) -> bool:
    return path.suffix in (".json", ".safetensors", ".txt")


def _included(names: Iterable[str], folder: Path) -> dict[Path, Path]:
    """The named files, and what the named folders hold that is not hidden."""
    found = {}
    for name in names:
        place = Path(relpath(folder / name, folder))
        if ".." in place.parts or not (folder / place).exists():
            raise UserError(
                f"Cannot include {name}: it is not in the notebook's folder."
            )
        for path in folder / place, *(folder / place).rglob("*"):
            inner = path.relative_to(folder / place).as_posix()
            if path.is_file() and not HIDDEN.search(inner):
                found[path.relative_to(folder)] = path
    return found


def _clean(notebook: Any) -> None:
    """Leave out who ran it, and turn the hand-in off for whoever runs it next."""
    for part in notebook, *notebook.cells:
        for name in part.metadata.keys() - KEPT:
            del part.metadata[name]
    notebook.metadata["colab"] = {"gpuType": "T4"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.setdefault("execution_count", None)  # which Colab may leave out
        if cell.cell_type == "code" and CALL.search(cell.source):
            cell.source = re.sub(r"HAND_IN *= *True", "HAND_IN = False", cell.source)
            cell.outputs = []
