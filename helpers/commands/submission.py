"""The zip to hand in: the project, an HTML copy that needs no network, and the user's own work."""

import io
import re
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import nbformat
from matplotlib import rc_context
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from helpers.errors import UserError, warn
from helpers.report.show import FIGURES
from helpers.store import disk
from helpers.store.paths import NOTEBOOK, PACKAGE, PROJECT, RUNS
from helpers.store.record import RECORD

HANDED_IN = ("README.md", "Makefile", "pyproject.toml", "requirements.txt", "constraints.txt")
FOLDERS = ("results", "figures", "docs", "tests", "benchmarks")
LEFT_OUT = ("*.pyc", "*.tmp", "*.damaged", "lock", "runs/*/*.pt", "spare-*.pt")
STYLE = """<style>
pre { font-family: monospace !important }
.formula { display: block; text-align: center }
</style>"""


def _formula(latex: str) -> str:
    """As a picture of outlines, which needs no script and no font."""
    svg, font = io.BytesIO(), FontProperties(size=12, math_fontfamily="cm")
    try:
        with rc_context({"savefig.transparent": True}):
            one_line = " ".join(latex.replace(r"\frac", r"\dfrac").split())
            depth = math_to_image(rf"${one_line}\,$", svg, font, format="svg")
    except ValueError:
        warn(f"Matplotlib cannot typeset this formula, so it stays as it was typed: {latex}")
        return f"<code>{escape(latex)}</code>"
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return f'<img alt="formula" src="{source}" style="margin: 0; vertical-align: {-depth}pt">'


class _WithFormulas(IPythonRenderer):
    def block_math(self, body: str) -> str:
        return f'<span class="formula">{_formula(body)}</span>'

    def inline_math(self, body: str) -> str:
        return _formula(body)


def to_html(notebook: nbformat.NotebookNode) -> str:
    def markdown(source: str, **_: Any) -> str:
        return MarkdownWithMath(renderer=_WithFormulas(escape=False)).render(source)

    exporter = HTMLExporter(filters={"markdown2html": markdown})
    exporter.markdown2html = markdown
    html, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": NOTEBOOK.stem}})
    return re.sub(r"<script\b.*?</script>", "", html, flags=re.S).replace(
        "</head>", f"{STYLE}</head>"
    )


def hand_in(
    notebook: str | Path = NOTEBOOK,
    runs: str | Path | None = RUNS,
    output: str | Path = f"build/{NOTEBOOK.stem}.zip",
) -> Path:
    """Zip the project with this notebook, the figures drawn here, and the finished `runs`."""
    notebook, output = Path(notebook), Path(output)
    if not notebook.exists():
        raise UserError(
            f"There is no {notebook}. On Colab, choose File > Download > Download .ipynb, drag "
            "that file into the Files pane, and run this cell again."
        )
    with disk.reading(notebook, "Upload it again."):
        executed = nbformat.read(notebook, as_version=4)
    roots = {name: PROJECT / name for name in HANDED_IN + FOLDERS} | {"helpers": PACKAGE}
    own = [("figures", FIGURES)]
    if runs and Path(runs).is_dir():
        finished = [record.parent for record in Path(runs).glob(f"*/{RECORD}")]
        own += [
            (f"runs/{folder.name}", folder) for folder in [*finished, Path(runs, "measurements")]
        ]
    files = {
        Path(name, path.relative_to(root)): path
        for name, root in [*roots.items(), *own]
        for path in (root, *root.rglob("*"))
        if path.is_file() and not any(map(path.match, LEFT_OUT))
    }
    with disk.writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        with ZipFile(
            output, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            for name, path in sorted((files | {Path(NOTEBOOK.name): notebook}).items()):
                archive.write(path, NOTEBOOK.stem / name)
            archive.writestr(f"{NOTEBOOK.stem}/{NOTEBOOK.stem}.html", to_html(executed))
    return output
