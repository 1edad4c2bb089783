"""The import paths of the release 3b8925d, served from where their contents are now."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A module that is gone: those that hold its names. With just one, the two are the same module.
MOVED = {
    "ablations": "store.ablations",
    "agreement": "studies.agreement",
    "alignment": "translator studies.agreement report.heatmaps",
    "analysis": "studies.analysis",
    "corpus": "data.corpus data.multi30k metrics",
    "decoding": "studies.decoding",
    "demo": "data.demo store.systems",
    "diagram": "report.diagrams",
    "ensemble": "model store.runs",
    "experiments": "store.lookup",
    "files": "data.files data.tables store.retired",
    "fitting": "store.train",
    "folders": "store.retired",
    "heatmaps": "report.heatmaps",
    "importing": "data.importing data.columns",
    "lengths": "studies.lengths",
    "loss": "training",
    "notebook": "report.notebook",
    "paths": "store.paths",
    "plots": "report.plots",
    "recipes": "building",
    "recording": "store.results studies.measurements",
    "records": "store.runs store.record store.weights store.measured",
    "storage": "store.disk store.checkpoints",
    "study": "studies.study",
    "subwords": "text",
    "survey": "studies.survey",
    "systems": "store.systems",
    "tatoeba": "data.tatoeba",
    "timing": "studies.timing",
    "variants": "parts training building store.retired",
}
# A module that is still there, but has passed its names on.
EMPTIED = {"__main__": "report.commands", "report": "report.show"}


def forward(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module in `EMPTIED`."""
    home = f"helpers.{EMPTIED[module.removeprefix('helpers.')]}"

    def __getattr__(name: str) -> Any:
        if name.startswith(("show_", "FIGURES")) or module != "helpers.report":
            return getattr(import_module(home), name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return __getattr__


class _Moved:
    """Finds and loads the modules in `MOVED`."""

    def find_spec(self: Any, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = name.rpartition(".")
        return ModuleSpec(name, self) if package == "helpers" and module in MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = MOVED[module.__name__.removeprefix("helpers.")].split()
        homes = [import_module(f"helpers.{name}") for name in names]
        if len(homes) == 1:
            sys.modules[module.__name__] = homes[0]
        for home in reversed(homes):
            vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("__")})


def install() -> None:
    sys.meta_path.append(_Moved())
