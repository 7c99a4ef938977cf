"""Datasets on the Hugging Face Hub."""

import re
from pathlib import Path

import datasets

from .errors import InputError


def looks_like_id(name: str) -> bool:
    """`owner/name`, unless `owner` is a folder here: then it is a mistyped path, and no reason to go online."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII)) and not Path(name).parent.is_dir()


def load(dataset_id: str, name: str | None) -> dict[str, datasets.Dataset]:
    try:
        return {str(split): rows for split, rows in datasets.load_dataset(dataset_id, name).items()}
    except Exception as error:  # datasets, the Hub client and the network each have their own
        raise InputError(
            f"{dataset_id} is no local file, and loading it from the Hub failed: {error}\n"
            "Choose a subset with --name (--data.name in fit), or a mirror with the HF_ENDPOINT variable."
        ) from error
