"""Copy the project's definitions into the notebook: `python -m tools.cells`.

`rnnsearch.py`, `parts.py` and `training.update` are the one source of the page's code.
"""

import inspect
import re

import nbformat

from helpers import files, parts, rnnsearch, training
from helpers.handin import read_notebook

SHOWN = vars(rnnsearch) | vars(parts) | {"update": training.update}
# A class or function at the top of a cell, up to the next statement there.
DEFINITION = re.compile(r"(?m)^(?:class|def) (\w+)(?:.*\n+[ )])*.*")


def refreshed(source: str) -> str:
    """A cell, with the project's text of each definition that it shares."""

    def text(match: re.Match[str]) -> str:
        ours = SHOWN.get(match[1])
        return inspect.getsource(ours).rstrip() if ours else match[0]

    return DEFINITION.sub(text, source)


if __name__ == "__main__":
    notebook = read_notebook(files.NOTEBOOK)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = refreshed(cell.source)
    nbformat.write(notebook, files.NOTEBOOK)
