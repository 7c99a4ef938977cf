import multiprocessing
import os
import time

import datasets
import numpy as np
import pytest
from support import read_lines, tokenized, write_lines

from transloom.corpus import cache, tables
from transloom.corpus.tables import StoredTable


def test_it_reads_what_datasets_does(tmp_path):
    columns = {"text": [f"row {row}" for row in range(3500)], "odd": [bool(row % 2) for row in range(3500)]}
    datasets.Dataset.from_dict(columns).save_to_disk(tmp_path, num_shards=2)
    dataset = datasets.load_from_disk(tmp_path)
    table = StoredTable([file["filename"] for file in dataset.cache_files], "")
    rows = np.random.default_rng(0).integers(3500, size=50)
    assert (len(table), table.row(3499), table.column("odd").tolist()) == (3500, dataset[3499], columns["odd"])
    assert table.take(rows) == dataset[rows.tolist()]
    assert [text for batch in table.batches(rows) for text in batch["text"]] == dataset[rows.tolist()]["text"]
    assert table.take(rows[:0]) == {"text": [], "odd": []}


@pytest.mark.parametrize("damage", ["cut", "zeroed", "deleted"])
@pytest.mark.slow
def test_a_damaged_cache_rebuilds_itself(damage, tiny_corpus, tmp_path, monkeypatch):
    def prepared():
        pairs = tokenized(tiny_corpus)
        return pairs.vocabulary.serialized, pairs.dataset.to_dict()

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    expected = prepared()
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert {path.suffix for path in files} >= {".arrow", ".json"}
    for path in files:
        content = path.read_bytes()
        half = content[: len(content) // 2]
        path.unlink()
        if damage != "deleted":
            path.write_bytes(half if damage == "cut" else half.ljust(len(content), b"\0"))
        assert prepared() == expected, path


def test_work_that_has_long_gone_unused_is_trimmed_and_sooner_from_a_full_cache(tmp_path, monkeypatch):
    def use(key, days_ago=0):
        folder = cache.cached(key, lambda folder: (folder / "work.json").write_bytes(b"0" * 10_000))
        for path in [folder, *folder.iterdir()] if days_ago else []:
            os.utime(path, (time.time() - days_ago * cache.DAY,) * 2)

    def trimmed():
        cache.trim_cache()
        return {folder.name for folder in (cache.cache_folder() / "work").glob("*/")}

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    for key, days_ago in {"old": 40, "used again": 40, "last week": 7, "today": 0}.items():
        use(key, days_ago)
    use("used again")
    assert trimmed() == {"used again", "last week", "today"}
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 1)
    assert trimmed() == {"used again", "today"}


@pytest.mark.slow
def test_several_processes_prepare_what_one_does(tiny_corpus, tmp_path, monkeypatch):
    lines = [*read_lines(tiny_corpus / "train.tsv"), "Type </s> and T&uuml;r here.\t在这里输入</s>。"]
    corpus, results = write_lines(tmp_path / "c.tsv", lines), []
    monkeypatch.setattr(tables.joblib, "cpu_count", lambda: 2)
    for min_rows in (10**9, 10):
        monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / str(min_rows))
        monkeypatch.setattr(tables, "MIN_ROWS_OF_A_WORKER", min_rows)
        results.append(
            tokenized(
                corpus, test=str(tiny_corpus / "test.tsv"), validation=str(tiny_corpus / "test.tsv")
            ).dataset.to_dict()
        )
    assert results[0] == results[1] and len(results[0]["source"]) > 200
    assert not [child for child in multiprocessing.active_children() if child.name.startswith("Loky")]
