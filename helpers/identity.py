"""A run's key. Equal keys mean equal results, so to find a run is to find a folder.

The key has two halves. One is what the code does: a rehearsal, and the plan of the real
run. The other is what it says: the settings, the corpus, and the text of the code with
the values that it names. Where a class is defined doesn't count, so an unedited cell of
the notebook has the recorded key.
"""

import ast
import dis
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from textwrap import indent
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from helpers import checks, files, parts, rnnsearch, training
from helpers.building import CHOICES, classes_of, given
from helpers.config import Config, name_of
from helpers.corpus import Corpus
from helpers.errors import UserError

# Every file at the top of the package counts, but for two kinds. Of these, just the
# definitions that a run uses do.
BY_DEFINITION = "rnnsearch|parts|transformer"
# And these compute no run's result.
NOT_COUNTED = (
    "__init__|__main__|errors|config|systems|corpus|lengths|files|identity|checks|runs"
    "|study|analysis|agreement|decoding|plots|tables|colab|handin"
)
DEVICE = r"cpu|cuda(:\d+)?"  # it changes a run's speed, so it is no value


def package_text() -> dict[Path, str]:
    """The package's files as they are now."""
    paths = sorted(files.PACKAGE.rglob("*.py"))
    return {path: path.read_text("utf-8") for path in paths}


LOADED = package_text()  # as Python loaded them


def digest(thing: object) -> str:
    """Eight hexadecimal digits that stand for a plain value."""
    return sha256(ascii(thing).encode()).hexdigest()[:8]


def key(config: Config, corpus: Corpus) -> str:
    """What all the seeds of `config` share. Give it through `pared` first."""
    if package_text() != LOADED:
        raise UserError("A file in helpers/ was edited. Restart Python, or the kernel.")
    settings = _settings(config)
    # So any part of your own changes both halves, even one that computes as ours does.
    model, behaviour = checks.behaviour(config, corpus, narrow=_are_ours(settings))
    built = list(map(type, model.modules()))
    counted = [
        file_digest(text)
        for path, text in LOADED.items()
        if path.parent == files.PACKAGE
        and not re.fullmatch(f"{BY_DEFINITION}|{NOT_COUNTED}", path.stem)
    ]
    text = describe([settings, corpus.digest, built, counted])
    return f"{digest(behaviour)}-{text}"


def _settings(config: Config) -> dict[str, Any]:
    """Without the seed. A model's classes count, and not how they were chosen."""
    settings = config.settings | {"seed": 0, "edits": config.edited(training.update)}
    if config.is_recurrent:
        settings |= {name: None for name, _ in CHOICES} | classes_of(config)
    return settings


def _are_ours(settings: dict[str, Any]) -> bool:
    """Whether each class and function among them has the text of one of ours."""
    used = filter(callable, settings.values())
    return {*map(describe, used)} <= {*map(describe, _our_definitions().values())}


def pared(config: Config) -> Config:
    """`config` with just those edits that differ from the project's own definitions."""
    for part in *config.own_parts.values(), *config.edits:
        given(part)
    ours = _our_definitions()
    edits = {name_of(edit): describe(edit) for edit in config.edits}
    if edits.keys() - ours:
        raise UserError(
            f"The project has no {', '.join(edits.keys() - ours)} to edit. Name it as "
            "what it replaces, or give it a place, as in attention=Mine."
        )
    if config.is_recurrent:
        for cls in classes_of(config).values():
            _refuse_lost_edit(cls, edits)
    changed = [
        edit
        for edit in config.edits
        if edits[name_of(edit)] != describe(ours[name_of(edit)])
    ]
    return replace(config, edits=tuple(changed))


def _our_definitions() -> dict[str, Any]:
    names = vars(rnnsearch) | vars(parts)
    classes = {name: names[name] for name in names if inspect.isclass(names[name])}
    return classes | {"update": training.update}


def _refuse_lost_edit(cls: Any, edits: dict[str, str]) -> None:
    """A subclass must be built on its base as that now stands."""
    nearest = {each.__name__: each for each in getattr(cls, "__mro__", ())[::-1]}
    for name in nearest.keys() & edits:
        if describe(nearest[name]) != edits[name]:
            raise UserError(
                f"{cls.__name__} is built on another version of {name}, so it would "
                f"miss your edit. Run a cell that defines it on your {name}."
            )


def describe(thing: Any, seen: dict | None = None) -> str:
    """A digest of a value or a definition, and of all that it holds and names."""
    if isinstance(thing, torch.device | str) and re.fullmatch(DEVICE, str(thing)):
        return "a device"
    if isinstance(thing, str | int | float | None):
        return ascii(thing)
    seen = {} if seen is None else seen
    if id(thing) not in seen:
        seen[id(thing)] = "itself", thing  # keeping the thing keeps its id unique
        held = [describe(each, seen) for each in _contents(thing)]
        seen[id(thing)] = digest(held), thing
    return seen[id(thing)][0]


def _contents(thing: Any) -> Any:
    match thing:
        case list() | tuple():
            return thing
        case dict():
            return list(thing.items())
        case set() | frozenset():
            return sorted(map(describe, thing))
        case bytes():
            return [sha256(thing).hexdigest()]
        case torch.Tensor():
            return [thing.shape, thing.detach().cpu().double().numpy().tobytes()]
        case type() | FunctionType() | ModuleType():
            return _definition(thing)
        case _ if is_dataclass(thing):  # a corpus or a run, without what it has cached
            names = [each.name for each in fields(thing) if each.compare]
            return [type(thing), *(getattr(thing, name) for name in names)]
    return _state(thing)


def _state(thing: Any) -> list:
    """Any other object: a partial's arguments, a callable's attributes, an array."""
    if hasattr(thing, "__wrapped__") or isinstance(thing, property):
        return [getattr(thing, "fget", None) or thing.__wrapped__]
    try:
        pickled = thing.__reduce_ex__(2)
    except TypeError:  # such as a compiled pattern or an open file
        return [re.sub(r"0x\w+", "", repr(thing))]
    return [list(each) if isinstance(each, Iterator) else each for each in pickled]


def _definition(thing: Any) -> list:
    """Yours, or one of the project's models, by its text. A library's, by its name."""
    if not _is_read(thing):
        package = _home(thing).partition(".")[0].strip("_")
        return [package, getattr(thing, "__wrapped__", thing.__name__)]
    if not inspect.isfunction(thing):
        members = [each for each in vars(thing).items() if _is_written(*each)]
        return [getattr(thing, "__bases__", None), *sorted(members)]
    text, names = _source(thing.__code__, thing.__globals__.get("__file__"))
    named = [thing.__globals__.get(name, sys.modules.get(name)) for name in names]
    enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
    # An encoder is handed its unit, so an edit of that is no edit of the encoder.
    defaults = [
        each for each in thing.__defaults__ or () if name_of(each) != "GatedUnit"
    ]
    return [text, named, enclosed, defaults, thing.__kwdefaults__]


def _home(thing: Any) -> str:
    """Its module. A decorator may have given a function another's `__module__`."""
    if inspect.isfunction(thing):
        return thing.__globals__["__name__"]
    return getattr(thing, "__module__", thing.__name__)


def _is_read(thing: Any) -> bool:
    home = _home(thing)
    package, _, module = home.partition(".")
    if package == "helpers":
        return bool(re.fullmatch(f"{BY_DEFINITION}|training", module))  # for `update`
    is_installed = "-packages" in str(getattr(sys.modules.get(home), "__file__", ""))
    is_library = is_installed or package in {"torch", *sys.stdlib_module_names}
    return home == "__main__" or not is_library


def _is_written(name: str, member: Any) -> bool:
    """Whether a class or a module has this member from its own text.

    Python adds others, such as a named tuple's `__new__`, and in 3.14 `__annotate__`.
    Torch copies an inherited `step` into an optimiser's class.
    """
    function = inspect.unwrap(member) if inspect.isroutine(member) else member
    if inspect.isfunction(function):
        return _is_read(function) and not name.startswith(("__new__", "__annotate"))
    return not name.startswith(("__", "_abc"))


@cache
def _source(code: CodeType, file: str | None) -> tuple[Any, list[str]]:
    """A function's text, and the global names and the modules that it reads."""
    codes = list(_nested(code))
    steps = [step for each in codes for step in dis.get_instructions(each)]
    reads = "LOAD_GLOBAL", "IMPORT_NAME"
    names = sorted({step.argval for step in steps if step.opname in reads})
    if code.co_filename == file and code not in _compiled(Path(file).read_bytes()):
        raise UserError(
            f"{file} was edited since it was loaded. Reload it, or restart."
        )
    with suppress(OSError, SyntaxError):
        if code.co_name != "<lambda>":  # "if" takes a method at any depth
            text = "if 1:\n" + indent(inspect.getsource(code), " ")
            return _spell(ast.parse(text)), names
    # A lambda has no text of its own, and some cells keep none. Its bytecode stands in.
    return [
        (it.opname, it.argval) for it in steps if not inspect.iscode(it.argval)
    ], names


@cache
def _compiled(source: bytes) -> list[CodeType]:
    return list(_nested(compile(source, "", "exec", dont_inherit=True)))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _nested(inner)


@cache
def file_digest(text: str) -> str:
    """Of a file's code, without its comments, docstrings, messages and layout."""
    return digest(_spell(ast.parse(text)))


def _spell(node: Any) -> str:
    """Like `ast.dump`, but the same in every Python: they differ in empty fields."""
    match node:
        case list():
            return " ".join(filter(None, map(_spell, node)))
        case ast.Expr(ast.Constant()) | ast.Constant("") | ast.Raise():
            return ""
        case ast.AST():
            fields = [
                f"{name}({_spell(value)})"
                for name, value in ast.iter_fields(node)
                if value not in (None, []) and name not in ("annotation", "returns")
            ]
            return f"{type(node).__name__}({' '.join(fields)})"
    return ascii(node)
