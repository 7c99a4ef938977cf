"""Datasets on the Hugging Face Hub."""

import datasets

from transloom.common.errors import InputError
from transloom.common.files import announce_hub_request

from .formats import Part
from .readers.records import BATCH_ROWS, read_batches
from .settings import ReadSettings


def load(dataset_id: str, settings: ReadSettings) -> dict[str, Part]:
    announce_hub_request(dataset_id)
    try:
        splits = datasets.load_dataset(dataset_id, settings.name)
    except Exception as error:  # datasets, the Hub client and the network each have their own
        raise InputError(
            f"{dataset_id} is no local file, and loading it from the Hub failed: {error}\n"
            "Choose a subset with --name (--data.name in fit), or a mirror with the HF_ENDPOINT variable."
        ) from error
    return {str(split): _part(rows, f"{dataset_id} ({split})", settings) for split, rows in splits.items()}


def _part(rows: datasets.Dataset, name: str, settings: ReadSettings) -> Part:
    return Part(
        name,
        lambda: rows._fingerprint,
        lambda: read_batches(rows.with_format("arrow").iter(BATCH_ROWS), settings, name),
    )
