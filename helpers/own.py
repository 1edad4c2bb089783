"""Your own classes as settings. Each is known by a label: its name and a digest of its code."""

import ast
import dis
import hashlib
import inspect
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from textwrap import dedent
from types import CodeType, FunctionType
from typing import Any

from torch import Tensor

from helpers.errors import UserError

LABEL = re.compile(r"(\w+)@[0-9a-f]{10}")
_given: dict[str, type] = {}


def label(part: type) -> str:
    """Comments and layout leave it alone; the code, and the globals that it reads, do not."""
    code = "\n".join(_class(part, {id(part)}))
    name = f"{part.__name__}@{hashlib.sha256(code.encode()).hexdigest()[:10]}"
    _given[name] = part
    return name


def find(name: str) -> type:
    """The class with this label. No code is ever stored, so it must have been given again."""
    if name not in _given:
        raise UserError(
            f"This run needs your class {name.partition('@')[0]}, as it was when it trained "
            f"({name}). Define it again, and pass it in: helpers.load(folder, the_class)."
        )
    if label(_given[name]) != name:
        raise UserError(
            f"{name.partition('@')[0]}, or a global value that it reads, has changed since it was "
            "put in this configuration. Give each version a class of its own."
        )
    return _given[name]


def _describe(thing: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(thing, type | FunctionType):
        if id(thing) in seen or _is_shipped(thing):
            yield thing.__name__
            return
        seen.add(id(thing))
        yield from (_class if isinstance(thing, type) else _function)(thing, seen)
    elif contents := _contents(thing):
        for item in contents:
            yield from _describe(item, seen)
    elif inspect.ismodule(thing):
        yield thing.__name__
    else:
        exact = thing.tolist() if isinstance(thing, Tensor) else thing
        yield re.sub(r" at 0x\w+", "", repr(exact))


def _is_shipped(thing: type | FunctionType) -> bool:
    """A library's code, or the project's, which `store.probes` watches by its behaviour."""
    file = getattr(inspect.getmodule(thing), "__file__", None) or ""
    package = (thing.__module__ or "").partition(".")[0]
    return package in ("builtins", "typing", "abc", "helpers") or "-packages" in file


def _contents(thing: Any) -> list[Any]:
    match thing:
        case staticmethod() | classmethod():
            return [thing.__func__]
        case property():
            return [thing.fget]
        case partial():
            return [thing.func, thing.args, thing.keywords]
        case dict():
            return list(thing.items())
        case list() | tuple():
            return list(thing)
        case set() | frozenset():
            return sorted(thing, key=repr)
    return []


def _class(part: Any, seen: set[int]) -> Iterator[str]:
    yield from _describe(part.__bases__, seen)
    if hasattr(part, "_fields"):  # a named tuple: the rest of it is Python's
        yield repr(part._fields)
        return
    for name, value in sorted(vars(part).items()):
        if isinstance(value, FunctionType):
            yield from (name, *_function(value, seen))
        elif not name.startswith(("__", "_abc")):
            yield from _describe((name, value), seen)


def _function(function: Any, seen: set[int]) -> Iterator[str]:
    function = inspect.unwrap(function)
    codes = list(_nested(function.__code__))
    try:
        yield _without_comments(_source(function))
    except (OSError, SyntaxError):  # typed at a prompt, which keeps no source, or edited since
        yield from _describe(list(map(_compiled, codes)), seen)
    names = sorted({name for code in codes for name in _globals(code)} & set(function.__globals__))
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    read = [function.__globals__[name] for name in names]
    yield from _describe((read, closure, function.__defaults__, function.__kwdefaults__), seen)


def _source(function: FunctionType) -> str:
    """A file that was edited after its import no longer says what the function does."""
    code, path = function.__code__, Path(function.__code__.co_filename)
    if path.is_file():
        now = compile(path.read_bytes(), path, "exec", dont_inherit=True)
        if _compiled(code) not in map(_compiled, _nested(now)):
            raise OSError(f"{path} has changed")
    return inspect.getsource(function)


def _compiled(code: CodeType) -> tuple[Any, ...]:
    constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
    return code.co_code, code.co_names, constants


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _globals(code: CodeType) -> Iterator[str]:
    return (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")


def _without_comments(source: str) -> str:
    """Its docstring and its type annotations go too."""
    [function] = ast.parse(dedent(source)).body
    if isinstance(function, ast.FunctionDef):
        function.body = function.body[ast.get_docstring(function) is not None :]
        function.returns = None
        for argument in function.args.args:
            argument.annotation = None
    return ast.unparse(function)
