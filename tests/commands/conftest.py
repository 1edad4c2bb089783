import io
import sys

import pytest

from helpers.commands.main import main


@pytest.fixture
def command(capsys, monkeypatch):
    def call(*argv, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(argv), *capsys.readouterr()

    return call
