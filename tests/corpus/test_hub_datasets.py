import json
import sys

import pytest
from hub_stand_in import hub
from support import COMMAND, process, read_lines

SUBSETS = b"""---
configs:
- config_name: de-en
  data_files: de.jsonl
- config_name: en-fr
  data_files: fr.jsonl
---
"""


@pytest.mark.slow
def test_hub_datasets_with_a_translation_column_or_one_for_each_language(tmp_path):
    repositories = {
        "me/nested": {
            "README.md": SUBSETS,
            "de.jsonl": b'{"translation": {"de": "Hund", "en": "dog"}}\n',
            "fr.jsonl": b'{"translation": {"fr": "chien", "en": "dog"}}\n',
        },
        "me/flat": {"train.jsonl": b'{"en": "cat", "de": "Katze"}\n', "test.jsonl": b'{"en": "cow", "de": "Kuh"}\n'},
    }
    script = """
import datasets
from transloom.cli.main import main

datasets.config.USE_PARQUET_EXPORT = False  # it would ask a second host
languages = ["--source_lang", "en", "--target_lang", "de"]
main(["corpus", "me/nested", "--name", "de-en", *languages, "--output", "nested.jsonl"])
main(["corpus", "me/flat", *languages, "--output", "flat.jsonl"])
main(["corpus", "me/nested", *languages])
"""
    with hub(repositories, tmp_path / "cache") as env:
        result = process(sys.executable, "-c", script, env=env, cwd=tmp_path, expect=2)
    assert "kept 2 (1 train, 1 test)" in result.out
    assert all(word in result.err for word in ("de-en", "en-fr", "--name"))
    rows = [
        json.loads(line)["translation"]
        for name in ("nested", "flat", "flat.test")
        for line in read_lines(tmp_path / f"{name}.jsonl")
    ]
    assert [(row["en"], row["de"]) for row in rows] == [("dog", "Hund"), ("cat", "Katze"), ("cow", "Kuh")]


@pytest.mark.slow
def test_a_dataset_that_is_a_script_gets_the_command_for_its_parquet_copy(tmp_path):
    with hub({"me/talks": {"talks.py": b"raise SystemExit('it ran')"}}, tmp_path / "cache") as env:
        flags = ["--name", "en-de", "--source_lang", "en", "--target_lang", "de"]
        message = process(*COMMAND, "corpus", "me/talks", *flags, env=env, cwd=tmp_path, expect=2).err
    assert "--revision refs/convert/parquet --include 'en-de/*'" in message and "mirror" not in message
