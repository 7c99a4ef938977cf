import datasets
import numpy as np
import pytest
from support import tokenized

from transloom.corpus.cache import StoredTable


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
