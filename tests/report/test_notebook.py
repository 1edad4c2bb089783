"""The committed notebook, and executing it again."""

import ast
import base64
import inspect
import re
from dataclasses import fields
from pathlib import Path
from textwrap import dedent

import nbformat
import pytest
import torch
from support import ROOT, assert_clean, cells, plain_text, printed, shown

import helpers
from helpers import Config, UserError
from helpers.commands.notebook import DEMO_SKIPPED, execute
from helpers.data.tatoeba import RESERVED
from helpers.store.paths import NOTEBOOK
from helpers.store.systems import VARIANTS


def committed_files():
    paths = [NOTEBOOK, *ROOT.glob("figures/*"), *ROOT.glob("results/*/*")]
    return {path: path.stat().st_mtime_ns for path in paths}


def test_the_demo_executes_says_what_it_is_and_overwrites_nothing():
    before, demo = committed_files(), execute(demo=True)
    assert_clean(demo)
    prose = [cell.source for cell in cells("markdown", demo)]
    assert prose[0].startswith("# Demo")
    assert DEMO_SKIPPED in prose
    assert "Trained now" in printed(demo)
    assert len(shown("image/png", demo)) == 7
    assert committed_files() == before
    with pytest.raises(UserError, match="never overwrites"):
        execute(NOTEBOOK, demo=True)


def test_the_working_folders_notebook_is_the_one_executed():
    own = Path(NOTEBOOK.name)
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("6 * 7")]), own)
    before = own.read_bytes()
    assert printed(execute(demo=True)) == "42"
    with pytest.raises(UserError, match="never overwrites"):
        execute(own, demo=True)
    own.write_bytes(before[:20])
    with pytest.raises(UserError, match="truncated"):
        execute(demo=True)


def test_it_was_run_in_order_and_is_clean_and_small():
    assert_clean(NOTEBOOK)
    assert NOTEBOOK.stat().st_size < 3e6


def test_it_lists_todays_source():
    listed = [cell for cell in cells("code") if cell.source.startswith("show_source(")]
    assert len(listed) == len(shown("text/markdown")) > 8
    for cell in listed:
        definitions = eval(re.match(r"show_source\((.*?)\)", cell.source, re.S)[1] + ",")
        source = "\n\n".join(dedent(inspect.getsource(each)) for each in definitions)
        assert cell.outputs[0].data["text/markdown"] == f"```python\n{source}```"


def test_it_uses_only_public_names():
    code = "\n".join(cell.source for cell in cells("code"))
    imports = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("helpers")]
    assert [node.module for node in ours] == ["helpers"]
    used = {name.name for name in ours[0].names} | set(re.findall(r"\bhelpers\.(\w+)", code))
    assert used <= set(helpers.__all__)


def test_its_contents_link_to_anchors():
    prose = "".join(cell.source for cell in cells("markdown"))
    assert re.findall(r"\]\(#([\w-]+)\)", prose) == re.findall(r'<a name="([\w-]+)">', prose)


def test_its_spanish_sentences_are_those_kept_out_of_training():
    [cell] = [cell for cell in cells("code") if 'load("spanish")' in cell.source]
    assert all(sentence in cell.source for sentence in RESERVED)


def test_figures_holds_exactly_what_it_shows():
    saved = sorted(path.read_bytes() for path in ROOT.glob("figures/*"))
    assert saved == sorted(map(base64.b64decode, shown("image/png")))


def test_every_bad_translation_has_its_comment():
    [cell] = [cell for cell in cells("code") if "comments = " in cell.source]
    assert "\n".join(map(plain_text, cell.outputs)).count("Comment:") == 3


def test_the_tests_that_it_names_exist():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/*.py"))
    named = re.findall(r"`(test_\w+)`", "".join(cell.source for cell in cells("markdown")))
    assert len(named) > 4
    assert [name for name in named if f"def {name}(" not in tests] == []


def test_markdown_survives_githubs_renderer():
    for cell in cells("markdown"):
        assert not re.search(r"<\w+>|\\operatorname", re.sub(r"`[^`]*`", "", cell.source))


def decimals(text):
    return set(re.findall(r"(?<![\w.])(?<!Python )(?<!torch )(?<!BY )\d+\.\d+", text))


def numbers(text):
    """Whole ones too, but not the numbers of sections, figures and years."""
    text = re.sub(r"(Section|Figure|Table|Eq\.|##) \d+|\b20\d\d\)", "", text)
    return set(re.findall(r"(?<![\w.])\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", text)))


def findings():
    """Each text on recorded runs that follows code, with what that code shows."""
    above, found = "", []
    for cell in nbformat.read(NOTEBOOK, as_version=4).cells:
        if cell.cell_type == "code":
            above += "\n".join([cell.source, *map(plain_text, cell.outputs)])
        elif above and "recorded" in cell.metadata.get("tags", []):
            found.append((cell.source, above))
            above = ""
    return found


def test_a_findings_numbers_stand_in_the_output_above_it():
    assert len(findings()) > 20
    for text, above in findings():
        finding = re.split(r"\n\n(?:\*\*[^*]*\?\*\*|#|<a )", text)[0]  # before the next question
        assert numbers(finding) <= numbers(above), text
        assert decimals(text) <= decimals(above), text


def test_every_other_score_repeats_a_finding_or_the_summary():
    [summary] = [text for text in shown("text/plain") if "chrF parameters" in text]
    checked = [text for text, _ in findings()]
    first, last = (
        c.source for c in cells("markdown") if c.source.startswith(("**Three", "- **The paper"))
    )
    assert numbers(" ".join(re.findall(r"[\d.]+%", first))) <= numbers(" ".join(checked))
    pages = [(ROOT / name).read_text() for name in ("README.md", "docs/results.md")]
    assert decimals(" ".join([first, last, *pages])) <= decimals(" ".join([summary, *checked]))
    rows = re.findall(r"^\| `(\S+)` \|.*\| (\S+) \| (\S+) \|$", pages[0], re.MULTILINE)
    assert len(rows) > 3
    for name, course, sacre in rows:
        assert re.search(rf"^ *{name} +{course}\s\[.*?\] +{sacre}\s\[", summary, re.MULTILINE)


def test_the_docs_describe_every_setting():
    described = re.findall(
        r"^\| `([a-z_]+)`", (ROOT / "docs/commands.md").read_text(), re.MULTILINE
    )
    assert described == [setting.name for setting in fields(Config)]


def test_its_worked_example_is_the_recorded_part():
    [cell] = [cell for cell in cells("code") if cell.source.startswith("class Sharp")]
    Path("cell.py").write_text(code := cell.source.partition("\n\n\n")[0])
    exec(compile(code, "cell.py", "exec"), names := {"helpers": helpers, "torch": torch})
    assert Config(attention=names["Sharp"]).attention == VARIANTS["sharp"].attention
