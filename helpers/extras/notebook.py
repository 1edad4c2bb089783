"""Execute the notebook: on Multi30k, or as a demo on a generated corpus."""

import os
import random
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from helpers import files, handin
from helpers.corpus import Corpus, load_multi30k
from helpers.errors import UserError
from helpers.files import NOTEBOOK
from helpers.systems import RNNSEARCH
from helpers.text import Pair

BANNER = """# Demo

**This is a demo, not the report.** Every output below comes from a small model, trained
on a generated toy corpus. None is a result on Multi30k, even where the text says so.
The parts that need Multi30k or the recorded runs are left out."""
SETTINGS = """from helpers.extras.notebook import DEMO as CONFIG, demo_corpus

TRAIN_LIVE = True
corpus = demo_corpus()"""
DEMO = replace(
    RNNSEARCH,
    embedding_dim=48,
    hidden_dim=48,
    maxout_dim=48,
    dropout=0.1,
    batch_size=32,
    learning_rate=0.01,
    warmup_updates=50,
    epochs=4,
)
# For each of a sentence's five places, its choices as German:English.
LEXICON = [
    "Mann:man Junge:boy Koch:cook Bauer:farmer Lehrer:teacher Hund:dog",
    "gekauft:bought gemalt:painted gefunden:found gesehen:seen geworfen:thrown",
    "roten:red blauen:blue grünen:green kleinen:small neuen:new nassen:wet",
    "Hut:hat Ball:ball Stein:rock Korb:basket Stuhl:chair Mantel:coat",
    "Park:park Garten:garden Wald:forest Schnee:snow Regen:rain Hof:yard",
]


def demo_corpus() -> Corpus:
    """Distinct sentences, whose German and English order their words differently."""
    choices = list(product(*map(str.split, LEXICON)))
    pairs = []
    for words in random.Random(0).sample(choices, 4400):
        german, english = zip(*(word.split(":") for word in words), strict=True)
        source = "Im {4} hat ein {0} einen {2} {3} {1}.".format(*german)
        pairs.append(Pair(source, "A {} has {} a {} {} in the {}.".format(*english)))
    splits = pairs[:4000], pairs[4000:4200], pairs[4200:]
    return Corpus("Demo", ("de", "en"), *map(tuple, splits))


def default_notebook() -> Path:
    """The working folder's notebook, or else the project's."""
    return Path(NOTEBOOK.name) if Path(NOTEBOOK.name).exists() else NOTEBOOK


def execute(demo: bool, output: Path | None) -> None:
    """Only if every cell succeeds is anything replaced."""
    usual = Path(NOTEBOOK.name).resolve()
    demo_folder = files.runs_folder().resolve() / "demo"
    output = (output or (demo_folder / usual.name if demo else usual)).resolve()
    if output.suffix != ".ipynb" or (demo and output in (usual, NOTEBOOK)):
        raise UserError("--output must be an .ipynb file, and for a demo a new one.")
    before = output.exists() and output.read_bytes()
    notebook = handin.read_notebook(default_notebook())
    if demo:
        _make_demo(notebook)
    else:
        load_multi30k()  # to fail before a kernel starts
    folder = demo_folder if demo else output.parent
    folder.mkdir(parents=True, exist_ok=True)
    _execute(notebook, folder)

    if output.exists() and output.read_bytes() != before:
        print(f"{output.name} was saved meanwhile, so that version stays.")
        output = output.with_stem(f"{output.stem}-run-{os.getpid()}")
    files.write(output, f"{nbformat.writes(notebook)}\n".encode())
    print(f"Saved the {'demo' if demo else 'notebook'} as {output}")
    if handin.request_in(notebook) and not demo:
        handin.pack(notebook, folder, **handin.request_in(notebook))


def _make_demo(notebook: Any) -> None:
    cells = [nbformat.v4.new_markdown_cell(BANNER)]
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        if "settings" in tags:
            cell.source = SETTINGS
        if "recorded" not in tags:
            cells.append(cell)
    notebook.cells = cells


def _execute(notebook: Any, folder: Path) -> None:
    """Fill in the outputs, working in `folder`, and save the figures there."""
    variables = os.environ | {
        "PYTHONPATH": str(files.PACKAGE.parent),
        "TQDM_DISABLE": "1",
    }
    if variables.get("MULTI30K_DIR"):  # it may be relative to this folder
        variables["MULTI30K_DIR"] = str(
            Path(variables["MULTI30K_DIR"]).expanduser().absolute()
        )
    client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    client.config.KernelManager.transport_encryption = "auto"  # or the kernel warns
    with TemporaryDirectory() as figures:
        try:
            client.execute(cwd=str(folder), env=variables | {"FIGURES_DIR": figures})
        except (CellExecutionError, DeadKernelError) as error:
            raise UserError(
                f"The notebook failed, and is not saved.\n{error}"
            ) from None
        shutil.copytree(figures, folder / "figures", dirs_exist_ok=True)
