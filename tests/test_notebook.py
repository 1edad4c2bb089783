"""The committed notebook, and executing it again."""

import base64
import json
import re
import symtable
from pathlib import Path

import nbformat
from support import ROOT, run_cell

import helpers
from helpers.files import NOTEBOOK
from helpers.handin import is_current, read_notebook
from tools.cells import refreshed

PAGE = read_notebook(NOTEBOOK)
CODE = {cell.id: cell.source for cell in PAGE.cells if cell.cell_type == "code"}
PROSE = "\n\n".join(cell.source for cell in PAGE.cells if cell.cell_type == "markdown")


def outputs(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


def printed(notebook):
    texts = [each.get("text") or each.data["text/plain"] for each in outputs(notebook)]
    return "\n".join(texts)


def assert_clean(notebook):
    assert not re.search(
        r"stderr|widget|\\r|site-packages", json.dumps(outputs(notebook))
    )
    assert ": False\n" not in printed(notebook)  # none of its checks failed


def test_it_was_run_in_order_on_this_code_and_is_clean():
    assert is_current(PAGE, None), "Run `make run`."
    assert_clean(PAGE)
    assert NOTEBOOK.stat().st_size < 2e6


def test_the_demo_executes_and_its_cells_run_again_backwards(command):
    again = [
        nbformat.v4.new_code_cell(cell.source, metadata=cell.metadata)
        for cell in PAGE.cells[::-1]
        if cell.cell_type == "code"
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=PAGE.cells + again), NOTEBOOK.name)
    assert command("notebook", "--demo")[::2] == (0, "")
    demo = read_notebook(Path("runs/demo", NOTEBOOK.name))
    assert_clean(demo)
    assert demo.cells[0].source.startswith("# Demo")
    assert printed(demo).count("Training for up to") == 1


def test_its_definitions_are_the_projects_and_have_the_recorded_keys(multi30k):
    assert all(refreshed(code) == code for code in CODE.values()), "Run tools.cells."
    names = run_cell(CODE["imports"])
    for code in CODE.values():
        if re.match(r"class (?!Hypothesis)|def (last_word|update|on_page)", code):
            definitions = re.split(r"\n\n\n(?!class|def)", code)[0]
            run_cell(definitions, names)
    found = [
        helpers.find(names["on_page"](helpers.BASE, **changes), multi30k).name
        for changes in ({}, {"attention": names["Dot"]}, {"unit": names["LSTM"]})
    ]
    assert found == ["base", "dot", "lstm"]


def test_no_cell_reads_a_name_that_two_cells_set():
    """So any cell can be run again after Run all."""

    def read(table):
        symbols = [s for s in table.get_symbols() if s.is_global()]
        return {s.get_name() for s in symbols if s.is_referenced()}

    def read_in_functions(table):
        inner = [
            t
            for t in table.get_children()
            if t.get_name() not in ("listcomp", "dictcomp", "genexpr")
        ]
        return set().union(*map(read, inner), *map(read_in_functions, inner))

    tables = {name: symtable.symtable(CODE[name], name, "exec") for name in CODE}
    sets = {
        name: {s.get_name() for s in table.get_symbols() if s.is_local()}
        for name, table in tables.items()
    }
    for cell, table in tables.items():
        # A cell may use its own names at once, but a function may be called much later.
        for name in (read(table) - sets[cell]) | read_in_functions(table):
            assert sum(name in each for each in sets.values()) <= 1, (cell, name)


def test_it_reads_well_on_github_and_colab():
    links = re.findall(r"\]\(#([^)]+)\)", PROSE)
    assert all(f"## {link.replace('-', ' ')}\n" in PROSE for link in links)
    assert not any("\n## " in cell.source for cell in PAGE.cells)
    bare = re.sub(r"`[^`]*`|</?(details|summary)>", "", PROSE)
    assert not re.findall(r"<\w+>|\\operatorname", bare)


def test_figures_holds_exactly_what_it_shows():
    shown = filter(
        None, [each.get("data", {}).get("image/png") for each in outputs(PAGE)]
    )
    saved = [path.read_bytes() for path in ROOT.glob("figures/**/*.png")]
    assert sorted(saved) == sorted(map(base64.b64decode, shown))


def decimals(text):
    without_names = re.sub(
        r"\$[^$]*\$|\(#.*?\)|\((A|\d)[^)]*\)|BY \S+|Xiv \S+", "", text
    )
    return set(re.findall(r"(?<![\w.])\d+\.\d+", without_names))


def test_every_figure_in_the_prose_is_an_outputs():
    answer = helpers.course_bleu(
        ["No brown dog runs in a big park."], ["A brown dog runs in a big park."]
    )
    known = f"{printed(PAGE)} {answer.value:.1f} torchtext 0.18"
    assert decimals(PROSE) <= set(re.findall(r"\d+\.\d+", known))
