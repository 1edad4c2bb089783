"""Users' corpora."""

import csv
import gzip
import io
import os
import random
import unicodedata
from itertools import chain, combinations
from pathlib import Path
from zipfile import ZipFile

import datasets
import pandas as pd
import pytest

from helpers import Pair, UserError, load_corpus, load_tatoeba
from helpers.corpus import RESERVED
from helpers.metrics import by_source
from helpers.text import normalise, tokenize

PAIRS = [
    Pair(f"Sí, año {i // 2}.", f"Yes, year {i // 2}{'.!'[i % 2]}") for i in range(120)
]
PAIRS += [
    Pair('Dijo "hola".', 'He said "hi".'),
    Pair('"Ven', '"Come'),
    Pair("NA", "null"),
]
ROWS = [f"{english}\t{spanish}" for spanish, english in PAIRS]


def load(content, name="pairs.tsv", source="es:2", target="en:1", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_corpus(name, source, target, **options)


def lines(*rows):
    return "\n".join(rows) + "\n"


def spreadsheet(delimiter="\t", header=(), **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(
        [header, *(p[::-1] for p in PAIRS)]
    )
    return text.getvalue().lstrip()


def zipped(files):
    data = io.BytesIO()
    with ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


@pytest.fixture
def clean():
    return load(lines(*ROWS), "clean.tsv")


def test_every_pair_lands_in_one_split_with_all_of_its_sources_pairs(clean):
    assert sorted(chain(*clean.splits.values())) == sorted(PAIRS)
    sources = [{pair.source for pair in pairs} for pairs in clean.splits.values()]
    assert [len(found) for found in sources] == [57, 3, 3]
    assert not any(a & b for a, b in combinations(sources, 2))
    assert clean.languages == ("es", "en")


def test_the_seed_decides_the_split_and_the_order_of_rows_does_not(clean):
    shuffled = lines(*random.Random(0).sample(ROWS, len(ROWS)))
    assert sorted(load(shuffled).test) == sorted(clean.test)
    assert load(lines(*ROWS), seed=1).test != clean.test


VARIANTS = {
    "byte-order mark": "\ufeff" + lines(*ROWS),
    "CRLF": "\r\n".join(ROWS),
    "CR": "\r".join(ROWS),
    "blank rows": lines("", *ROWS[:5], "\t", " ", *ROWS[5:], ""),
    "decomposed": unicodedata.normalize("NFD", lines(*ROWS)),
    "padded cells": lines(*(f" {row} \t" for row in ROWS)),
    "header of codes": lines("\ufeffen\tes", *ROWS),
    "header of names": lines("ENGLISH\tEspañol", *ROWS),
    "header of roles": lines("tgt\tsrc", *ROWS),
    "header of identifiers": lines("english_sentence\tspanish_sentence", *ROWS),
    "title and header": lines("My pairs\t", "", "eng\tspa", *ROWS),
    "attribution": lines(*(f"{row}\tCC-BY 2.0 (France) #1" for row in ROWS)),
    "a few notes": lines(
        *(f"{row}\t{'check' * (i < 9)}" for i, row in enumerate(ROWS))
    ),
    "spreadsheet quoting": spreadsheet(),
    "escapes": lines(*ROWS).replace("í", "&iacute;").replace("Y", "&#89;"),
    "semicolons": spreadsheet(";"),
    "all quoted": spreadsheet(quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_ordinary_variants_load_the_same_pairs(clean, variant):
    assert load(VARIANTS[variant]).digest == clean.digest


def test_tatoebas_exports_load_the_same_pairs(clean):
    files = {
        "a/_about.txt": "Terms",
        "a/spa.txt": lines(*ROWS),
        "__MACOSX/a/._spa.txt": "",
    }
    assert load(zipped(files), "SPA.ZIP").digest == clean.digest
    numbered = lines(*(f"{i}\t{es}\t{i + 9}\t{en}" for i, (es, en) in enumerate(PAIRS)))
    assert load(numbered, source="es:2", target="en:4").digest == clean.digest


@pytest.mark.parametrize(
    ("header", "source", "target"),
    [("English\tSpanish", "es", "EN"), ("Out\tIn", "es:in", "en:Out")],
)
def test_columns_can_be_named(clean, header, source, target):
    assert (
        load(lines(header, *ROWS), source=source, target=target).digest == clean.digest
    )


def test_left_out_pairs_are_counted_aloud(clean, capsys):
    assert (
        load(lines(*ROWS, "Hi.\t", " \tHola.", f"Long.\t{'a' * 1001}")).digest
        == clean.digest
    )
    out = capsys.readouterr().out
    assert "pairs.tsv: 2 pairs left out for a side that is empty" in out
    assert "pairs.tsv: 1 pairs left out for an over-long side" in out


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (lines(*ROWS[:6], "", "Hi. Hola.", *ROWS[6:]), {}, "line 8: .* has 1"),
        (lines("Hi\tthere\tHola", *ROWS), {}, "line 1: .* has 3"),
        (lines("A title", *ROWS), {}, "line 1: .* has 1"),
        (
            lines(*(f"{row}\tCC-BY" for row in ROWS), "Hi. Hola.\tCC-BY"),
            {},
            "line 124: .* has 2",
        ),
        (spreadsheet(","), {}, "has no pairs.* with tabs"),
        (lines(*ROWS).encode("latin-1"), {}, "is not UTF-8"),
        (lines("a\tb").encode("utf-16-le"), {}, "is not UTF-8"),
        ("", {}, "has no pairs"),
        (lines(*ROWS[:2]), {}, "Too few different sources to train on: 1"),
        (lines(*ROWS), {"source": "es:3"}, "two of the 2 columns"),
        (lines(*ROWS), {"source": "es"}, "is named 'es'.* es:2"),
        (lines(*ROWS), {"source": "es:1"}, "two of the 2 columns"),
        (lines(*ROWS), {"source": "klingon:2"}, "is no language"),
        (lines("es\ten", *ROWS), {}, "given as es is headed 'en'"),
        (
            zipped({"a.txt": "", "b.txt": ""}),
            {"name": "two.zip"},
            "which split, of .'a.txt', 'b.txt'",
        ),
        ("text", {"name": "not.zip"}, "Cannot read not.zip"),
        ('en,es\na,b\n"Come,Ven\nGo,Ve', {"name": "a.csv"}, "quotation marks"),
        ('{"en": "a"', {"name": "a.jsonl"}, "Cannot read a.jsonl"),
        (lines(*(f"{row}\ttrain" for row in ROWS)), {}, "Column 3 .* names splits"),
        (lines(*(f"{n}\t{row}" for n, row in enumerate(ROWS))), {}, "no sentences"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_fault_is_named(content, options, message):
    with pytest.raises(UserError, match=message):
        load(content, **options)


def test_an_unknown_header_is_skipped_only_if_a_column_is_named(clean):
    text = spreadsheet(",", ("answer", "prompt"))
    assert load(text, "train.csv", "es:prompt", "en:answer").digest == clean.digest
    assert Pair("prompt", "answer") in chain(*load(text, "train.csv").splits.values())


def test_a_space_after_each_comma_keeps_no_quotation_marks():
    rows = (f'"Yes, {n}.", "Sí, {n}."' for n in range(5))
    found = chain(*load(lines("en, es", *rows), "a.csv", "es", "en").splits.values())
    assert sorted(found) == [Pair(f"Sí, {n}.", f"Yes, {n}.") for n in range(5)]


def test_tatoeba_is_its_archive_but_for_the_reserved_sources(tatoeba):
    with ZipFile(os.environ["TATOEBA_ZIP"]) as archive:
        rows = archive.read("spa-eng/spa.txt").decode().splitlines()
    published = {normalise(row.split("\t")[1]) for row in rows}
    train, validation, test = (
        set(by_source(pairs)[0]) for pairs in tatoeba.splits.values()
    )
    lost = published - train - validation - test
    assert set(RESERVED) < lost
    assert len(lost) == len(RESERVED) + 20  # they differ from a held-out one in marks
    assert len(validation) == len(test) == 2000


FRAME = pd.DataFrame(PAIRS, columns=["es", "en"])
NESTED = pd.DataFrame({"translation": FRAME.to_dict("records")})
WRITERS = {
    "index.csv.gz": FRAME.to_csv,
    "lines.tsv": lambda path: FRAME.replace(", ", ",\n", regex=True).to_csv(
        path, sep="\t"
    ),
    "a.jsonl": lambda path: NESTED.to_json(path, orient="records", lines=True),
    "array.json": lambda path: FRAME.to_json(path, orient="records"),
    "a.parquet": NESTED.to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_as_its_tool_writes_it_alone_or_in_a_folder(clean, name):
    Path("folder").mkdir()
    WRITERS[name](f"folder/{name}")
    for path in f"folder/{name}", "folder":
        assert load_corpus(path, "es", "en").digest == clean.digest


def test_pairs_in_memory(clean):
    dataset = datasets.Dataset.from_pandas(FRAME)
    for data in FRAME[["en", "es"]], NESTED, dataset, PAIRS:
        assert load_corpus(data, "es", "en").digest == clean.digest
    split = dataset.train_test_split(3, shuffle=False)
    assert load_corpus(split, "es", "en").test == tuple(PAIRS[-3:])


@pytest.mark.parametrize(
    "header", ["", "de,en\n", "src_de,English sentence\n", "de-AT,eng_Latn\n"]
)
def test_a_comma_file_is_not_split_at_its_semicolons(header):
    pairs = [Pair(f"Um {n}; es ist spät.", f"At {n}; it is late.") for n in range(12)]
    corpus = load(header + lines(*map(",".join, pairs)), "a.csv", "de:1", "en:2")
    assert sorted(chain(*corpus.splits.values())) == sorted(pairs)


@pytest.mark.parametrize("first", ["Hola\tHello", "Español\tSpanish", "Texto\ttext"])
def test_a_row_of_data_is_no_header(first):
    corpus = load(lines(first, *map("\t".join, PAIRS)), source="es:1", target="en:2")
    assert sum(map(len, corpus.splits.values())) == len(PAIRS) + 1


def aligned(stem, pairs, endings=("es", "en")):
    for ending, texts in zip(endings, zip(*pairs, strict=True), strict=True):
        data = lines(*texts).encode()
        Path(f"{stem}.{ending}").write_bytes(
            gzip.compress(data) if "gz" in ending else data
        )


@pytest.mark.parametrize("endings", [("es", "en"), ("spa.txt.gz", "en-GB")])
def test_a_training_file_brings_its_own_held_out_files(endings, capsys):
    splits = {"train": PAIRS[:100], "dev": PAIRS[100:110], "test": PAIRS[110:]}
    for stem, pairs in (splits | {"test.tok": PAIRS[:2]}).items():
        aligned(stem, pairs, endings)
    by_name = {stem: [f"{stem}.{ending}" for ending in endings] for stem in splits}
    for data in f"train.{endings[1]}", ".", by_name:
        corpus = load_corpus(data, "es", "en")
        assert list(map(list, corpus.splits.values())) == list(splits.values())
    assert "Not read: test.tok" in capsys.readouterr().out


@pytest.mark.parametrize(
    "names",
    [["data", "test"], ["a", "b"], ["train", "train.tok"], ["train", "test2016"]],
)
def test_a_folder_with_another_layout_is_refused_with_the_cure(names):
    for name in names:
        aligned(name, PAIRS)
    with pytest.raises(UserError, match=r"Cannot tell .* --train a\.de a\.en"):
        load_corpus(".", "es", "en")


def test_aligned_files_out_of_step_are_refused_though_a_blank_line_evens_them():
    aligned("a", PAIRS)
    Path("a.en").write_text(lines(*(pair.target for pair in PAIRS[1:]), ""))
    with pytest.raises(UserError, match="with 123 and 122"):
        load_corpus("a.es", "es", "en")


def test_a_held_out_source_leaves_training_whatever_its_case_and_marks(capsys):
    test = [Pair("El perro duerme.", "a"), Pair("¿Vienes?", "b")]
    leaks = [Pair("el perro duerme .", "a"), Pair("¡VIENES!", "b")]
    splits = {
        "train": [*PAIRS, *leaks],
        "val": [Pair("No.", "c"), leaks[1]],
        "test": test,
    }
    corpus = load_corpus(splits, "es", "en")
    assert (list(corpus.train), corpus.validation) == (PAIRS, (("No.", "c"),))
    assert "for a held-out source: 2." in capsys.readouterr().out
    with pytest.raises(UserError, match="Every validation source is in the test"):
        load_corpus(splits | {"val": test}, "es", "en")


def test_a_language_that_spacy_cannot_tokenise_here_loads():
    aligned(
        "train",
        [(f"{name}が走る。", f"A {n}") for n, name in enumerate("犬猫鳥魚")],
        ("ja", "en"),
    )
    assert len(load_corpus("train.ja", "ja", "en").train) == 2
    assert tokenize("犬が走る", "ja")


def test_tatoeba_is_downloaded_and_another_export_is_refused(monkeypatch):
    Path("download").write_bytes(zipped({"spa.txt": lines(*ROWS)}))
    monkeypatch.delenv("TATOEBA_ZIP", raising=False)
    monkeypatch.setattr(
        "helpers.corpus.TATOEBA", Path("download").resolve().as_uri() + ".zip"
    )
    with pytest.raises(UserError, match=r"URLError.* set TATOEBA_ZIP"):
        load_tatoeba.__wrapped__()
    Path("download").rename("download.zip")
    with pytest.raises(UserError, match="not the expected text"):
        load_tatoeba.__wrapped__()
