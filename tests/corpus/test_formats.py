"""Random awkward pairs, written in every format by that format's own library, must read back the same."""

import csv
import gzip
import io
import json
import random
import zipfile
from xml.sax.saxutils import escape

import datasets
import openpyxl
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from babel.messages import Catalog
from babel.messages.pofile import write_po
from support import read_pairs, real_corpus, transloom

PIECES = [
    "NA", "null", "None", "007", "1e3", "2020-01-01", "TRUE", "=1+1", "#N/A!", '"', '""', "'", ",", ";", "|", "\\",
    "\\n", "\u2028", "\x85", "\r", "\u00a0", "  ", "<b>", "&amp;", "]]>", "</s>", "%s", "{0}", "#", "Größe", "你好，",
    "😀", "word",
]  # fmt: skip


def awkward_pairs(seed, more_pieces):
    rng = random.Random(seed)

    def text():
        return "".join(rng.choices(PIECES + more_pieces, k=rng.choice([1, 1, 2, 5]))).strip() or "blank"

    return list({text(): text() for _ in range(60)}.items())


def xml(text):
    return escape(text, {"\r": "&#13;"})


def delimited(pairs, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows([("English", "de-DE"), *pairs])
    return output.getvalue()


def workbook(pairs):
    book, output = openpyxl.Workbook(), io.BytesIO()
    for row in [("EN", "DE"), *pairs]:
        book.active.append([text.replace("\r", "_x000D_") for text in row])
    for cell in (cell for row in book.active for cell in row):
        cell.data_type = "s"
    book.save(output)
    return output.getvalue()


def columnar(pairs, write):
    output = io.BytesIO()
    write(pyarrow.Table.from_pylist([{"translation": row} for row in records(pairs)]), output)
    return output.getvalue()


def gettext(pairs):
    catalog, output = Catalog(locale="de"), io.BytesIO()
    for source, target in pairs:
        catalog.add(source, target)
    write_po(output, catalog, width=30)
    return output.getvalue().decode()


def records(pairs):
    return [{"de": target, "en": source} for source, target in pairs]


def tmx(pairs):
    unit = '<tu><tuv xml:lang="EN-GB"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>\n'
    return f"<tmx><body>\n{''.join(unit.format(*map(xml, pair)) for pair in pairs)}</body></tmx>\n"


def xliff1(pairs):
    units = "".join(f"<trans-unit><source>{xml(a)}</source><target>{xml(b)}</target></trans-unit>\n" for a, b in pairs)
    return f'<xliff><file source-language="en" target-language="de"><body>\n{units}</body></file></xliff>\n'


def xliff2(pairs):
    units = "".join(
        f"<unit><segment><source>{xml(a)}</source><target>{xml(b)}</target></segment></unit>\n" for a, b in pairs
    )
    return (
        f'<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"><file>{units}</file></xliff>'
    )


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


# For each format: the files that hold some pairs, and which of a tab and a line break its texts can hold.
FORMATS = {
    "aligned": (lambda pairs: {"c.en": lines(a for a, _ in pairs), "c.de": lines(b for _, b in pairs)}, "\t"),
    "tsv": (lambda pairs: {"c.tsv": lines(map("\t".join, pairs))}, ""),
    "spreadsheet tsv": (lambda pairs: {"c.tsv": delimited(pairs, dialect="excel-tab")}, "\t\n"),
    "csv": (lambda pairs: {"c.csv": delimited(pairs)}, "\t\n"),
    "semicolons": (lambda pairs: {"c.csv": "Our glossary\n\n" + delimited(pairs, delimiter=";") + ";\n"}, "\t\n"),
    "xlsx": (lambda pairs: {"c.xlsx": workbook(pairs)}, "\t\n"),
    "jsonl": (lambda pairs: {"c.jsonl": lines(json.dumps(row, ensure_ascii=False) for row in records(pairs))}, "\t\n"),
    "json": (lambda pairs: {"c.json": json.dumps({"data": records(pairs)}, indent=1)}, "\t\n"),
    "json columns": (lambda pairs: {"c.json": json.dumps({"en": [*dict(pairs)], "de": [*dict(pairs).values()]})}, "\n"),
    "parquet": (lambda pairs: {"c.parquet": columnar(pairs, pyarrow.parquet.write_table)}, "\t\n"),
    "feather": (lambda pairs: {"c.arrow": columnar(pairs, pyarrow.feather.write_feather)}, "\t\n"),
    "tmx": (lambda pairs: {"c.tmx": tmx(pairs)}, "\t\n"),
    "xliff 1.2": (lambda pairs: {"c.xlf": xliff1(pairs)}, "\t\n"),
    "xliff 2.0": (lambda pairs: {"c.xliff": xliff2(pairs)}, "\t\n"),
    "po": (lambda pairs: {"c.po": gettext(pairs)}, "\t\n"),
}
SAVINGS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\r\n", "\n").replace("\n", "\r\n").encode(),
    "no last newline": lambda text: text.rstrip("\r\n").encode(),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", range(15))
def test_the_same_pairs_come_back(name, seed, tmp_path):
    write, more_pieces = FORMATS[name]
    pairs = awkward_pairs(seed, list(more_pieces))
    pairs = [pair for pair in pairs if "\r\n" not in "".join(pair)]  # CRLF is a line break, however it is saved
    save = list(SAVINGS.values())[seed % 5]
    packing = ["", ".gz", ".zip"][seed % 3]
    folder = tmp_path / "my corpus [1]"
    folder.mkdir()
    for file_name, content in write(pairs).items():
        content = save(content) if isinstance(content, str) else content
        if packing == ".zip":
            with zipfile.ZipFile(folder / "c.zip", "a", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(f"export/{file_name}", content)
        else:
            (folder / (file_name + packing)).write_bytes(gzip.compress(content) if packing else content)
    assert read_pairs(folder) == read_pairs(min(folder.iterdir())) == pairs


@pytest.mark.parametrize("seed", range(2))
def test_a_save_to_disk_folder(seed, tmp_path):
    pairs = awkward_pairs(seed, ["\t", "\n"])
    splits = {"train": pairs[10:], "test": pairs[:10]}
    saved = datasets.DatasetDict({name: datasets.Dataset.from_list(records(rows)) for name, rows in splits.items()})
    saved.save_to_disk(tmp_path, num_shards={"train": 3})
    assert {name: read_pairs(tmp_path, name) for name in splits} == splits


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "count"),
    [
        ("multi30k", "de", 31_014),
        ("multi30k-tokenized", "de", 31_014),
        ("tatoeba-en-zh", "zh", 27_351),
        ("python-docs.en-zh.tsv.gz", "zh", 51_683),
        ("ntrex", "zh", 1997),
        ("formats/tico19.en-zh.tmx", "zh", 3071),
        ("formats/tico19-terms-google.csv", "zh", 337),
        ("formats/dgt-utf16.tmx", "de", 63),
        ("formats/symfony.zh_CN.xlf", "zh", 110),
    ],
)
def test_real_files_read_with_their_stated_counts_and_no_false_alarm(name, target, count):
    report = transloom("corpus", real_corpus(name), "--source_lang", "en", "--target_lang", target, "--json").json()
    assert report["read"] - report["dropped"].get("untranslated", 0) == count
    assert [warning for warning in report["warnings"] if "training pairs repeat" not in warning] == []
