"""A checkpoint on disk: Lightning's own entries, and under "transloom" all else that makes it a translator."""

import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedTokenizerFast

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError
from transloom.data.tokenizer import load_tokenizer
from transloom.data.tokens import vocabulary_hash
from transloom.model import TransloomConfig, TransloomForConditionalGeneration

from .card import Provenance

FORMAT_VERSION = 2  # of checkpoints and run folders
Checkpoint = dict[str, Any]


class DamagedCheckpointError(InputError):
    pass


def describe(
    network: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast, provenance: Provenance, done: bool
) -> dict[str, Any]:
    """Only plain values, because checkpoints are loaded with `weights_only`."""
    return {
        "format_version": FORMAT_VERSION,
        "config": json.loads(network.config.to_json_string()),
        "generation_config": json.loads(network.generation_config.to_json_string()),
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "provenance": asdict(provenance),
        "training_done": done,
    }


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    # Written by torch itself, a full disk would be a RuntimeError about file positions.
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    with written_atomically(path) as draft:
        draft.write_bytes(buffer.getbuffer())


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise InputError(f"There is no checkpoint {path}.")
    with path.open("rb") as file:
        try:
            if damaged := zipfile.ZipFile(file).testzip():  # torch does not check its own checksums
                raise ValueError(damaged)
            file.seek(0)
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # zipfile, pickle and torch each have several
            raise DamagedCheckpointError(f"{path} is cut short, damaged or not a Transloom checkpoint.") from error
    if not isinstance(checkpoint, dict) or "transloom" not in checkpoint:
        raise InputError(f"{path} is not a Transloom checkpoint.")
    check_format(checkpoint["transloom"]["format_version"], path)
    return checkpoint


def check_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this Transloom reads up to {FORMAT_VERSION}. Upgrade Transloom."
        )


def restore_network(checkpoint: Checkpoint) -> tuple[TransloomForConditionalGeneration, PreTrainedTokenizerFast]:
    ours = checkpoint["transloom"]
    network = TransloomForConditionalGeneration(TransloomConfig.from_dict(ours["config"]))
    network.generation_config = GenerationConfig.from_dict(ours["generation_config"])
    network.load_state_dict({key.removeprefix("network."): value for key, value in checkpoint["state_dict"].items()})
    tokenizer = load_tokenizer(ours["tokenizer"])
    network.config.vocabulary_hash = vocabulary_hash(tokenizer)  # so that every export can tell its own tokenizer
    return network.eval(), tokenizer


def provenance_of(checkpoint: Checkpoint) -> Provenance:
    return Provenance(**checkpoint["transloom"]["provenance"])
