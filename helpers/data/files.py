"""Bytes and lines from users' files: plain, gzipped, zipped, in a folder, or still arriving."""

import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path, PurePath
from zipfile import BadZipFile, ZipFile

from helpers.errors import UserError

CHUNK = 2**16  # bytes read at a time from a stream
LONGEST_LINE = 2**20
NOT_DATA = re.compile(
    r"(^|/)[._]|(^|/)(readme|licen[cs]e|copying|citation|dataset_(info|dict))", re.I
)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def members(path: Path) -> dict[PurePath, bytes]:
    """The data of a file, or of those in a folder or a zip, by name without any .gz."""
    try:
        if path.is_dir():
            names = sorted(p.relative_to(path).as_posix() for p in path.rglob("*") if p.is_file())
            found = {name: read_bytes(path / name) for name in names if not NOT_DATA.search(name)}
        elif path.suffix.lower() == ".zip":
            with ZipFile(path) as archive:
                names = sorted(item.filename for item in archive.infolist() if not item.is_dir())
                found = {name: archive.read(name) for name in names if not NOT_DATA.search(name)}
        else:
            found = {path.name: read_bytes(path)}
        return dict(_gunzipped(PurePath(name), data) for name, data in found.items())
    except (OSError, EOFError, BadZipFile, RuntimeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {cause}.") from error


def _gunzipped(name: PurePath, data: bytes) -> tuple[PurePath, bytes]:
    if name.suffix.lower() == ".gz":
        return name.with_suffix(""), gzip.decompress(data)
    return name, data


def decode(data: bytes, name: object, first: int = 1) -> str:
    try:
        if b"\0" not in data:  # UTF-16 with no byte-order mark would pass for UTF-8
            return data.decode().removeprefix("\ufeff")
        position = data.index(b"\0")
    except UnicodeDecodeError as error:
        position = error.start
    line = first + data.count(b"\n", 0, position)
    raise UserError(f"{name}, line {line}: this is not UTF-8 text, or has a NUL. Save it as UTF-8.")


def text_lines(data: bytes, name: object, first: int = 1) -> list[str]:
    """Lines as `wc -l` counts them: a return ends one only in a text that has no line feed."""
    text = decode(data, name, first)
    end = "\r" if first == 1 and "\n" not in text else "\n"
    return [line.removesuffix("\r") for line in text.removesuffix(end).split(end)] if data else []


def arriving_lines(stream: BufferedIOBase, name: object) -> Iterator[tuple[int, list[str]]]:
    """The whole lines that have come, with the first one's number: one typed, or many of a file."""
    number, waiting = 1, b""
    while chunk := stream.read1(CHUNK):
        whole, end, waiting = (waiting + chunk).rpartition(b"\n")
        if lines := text_lines(whole + end, name, number):
            yield number, lines
            number += len(lines)
        if len(waiting) > LONGEST_LINE:
            raise UserError(f"{name}, line {number}: over a megabyte without a line feed.")
    yield number, text_lines(waiting, name, number)
