"""A checkpoint on disk. It has Lightning's own entries and, under "transloom", all else that makes it a translator."""

import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError, is_out_of_memory, setting
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomConfig, TransloomForConditionalGeneration

from .card import Provenance
from .migration import migrate_checkpoint
from .run_folder import FORMAT_VERSION
from .variant import is_variant, unknown_part, untrusted_code_error
from .variant_code import VariantCode, code_of
from .vocabularies import deserialize_vocabulary

Checkpoint = dict[str, Any]


class DamagedCheckpointError(InputError):
    """The file cannot be read as a checkpoint at all."""


def our_entry(
    network: TransloomForConditionalGeneration, vocabulary: Vocabulary, provenance: Provenance, training_done: bool
) -> dict[str, Any]:
    """Returns what a checkpoint holds under "transloom". These are plain values, so that loading them runs no code."""
    return {
        "format_version": FORMAT_VERSION,
        "config": json.loads(network.config.to_json_string()),
        "generation_config": json.loads(network.generation_config.to_json_string()),
        "variant": asdict(code_of(type(network))) if is_variant(network) else None,
        "tokenizer": vocabulary.serialized,
        "provenance": asdict(provenance),
        "training_done": training_done,
    }


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    # If torch wrote the file itself, a full disk would be a RuntimeError about file positions.
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    with written_atomically(path) as draft:
        draft.write_bytes(buffer.getbuffer())


def read_checkpoint(path: Path) -> Checkpoint:
    """Returns a checkpoint of any release so far, in today's format."""
    if not path.is_file():
        raise InputError(f"There is no checkpoint {path}.")
    with path.open("rb") as file:
        try:
            if damaged_member := zipfile.ZipFile(file).testzip():  # torch does not check its own checksums
                raise ValueError(damaged_member)
            file.seek(0)
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # zipfile, pickle and torch each have several kinds
            if is_out_of_memory(error):
                raise
            raise DamagedCheckpointError(f"{path} is cut short, damaged or not a Transloom checkpoint.") from error
    return upgraded_checkpoint(checkpoint, str(path))


def upgraded_checkpoint(checkpoint: Any, name: str) -> Checkpoint:
    """Returns what torch has loaded from a checkpoint in today's format. `name` is what messages call it."""
    if not isinstance(checkpoint, dict) or "transloom" not in checkpoint:
        raise InputError(f"{name} is not a Transloom checkpoint.")
    return migrate_checkpoint(checkpoint, name)


def restore_network(
    checkpoint: Checkpoint,
    trust_remote_code: bool = False,
    named_class: type[TransloomForConditionalGeneration] | None = None,
) -> tuple[TransloomForConditionalGeneration, Vocabulary]:
    """Returns the model that a checkpoint holds, ready to translate, and its vocabulary.

    A variant needs either `trust_remote_code`, which runs the code in the checkpoint, or the class that the user has
    named, which must have the same code.
    """
    entry = checkpoint["transloom"]
    if named_class and not has_code_of(checkpoint, named_class):
        raise InputError(
            f"This checkpoint was not trained with the code that {named_class.__name__} has now. Leave out "
            f"{setting('model.network')}. For a variant, {setting('trust_remote_code', True)} runs its own code."
        )
    network_class = named_class or _stored_class(entry, trust_remote_code)
    try:
        config = network_class.config_class.from_dict(entry["config"])
    except ValueError as error:
        raise InputError(f"Cannot load this checkpoint: {error}") from error
    network = network_class(config)
    network.generation_config = GenerationConfig.from_dict(entry["generation_config"])
    network.load_state_dict({key.removeprefix("network."): value for key, value in checkpoint["state_dict"].items()})
    vocabulary = deserialize_vocabulary(entry["tokenizer"], network.config)
    network.config.vocabulary_hash = vocabulary.fingerprint()  # so that every export can tell its own tokenizer
    return network.eval(), vocabulary


def has_code_of(checkpoint: Checkpoint, network_class: type[TransloomForConditionalGeneration]) -> bool:
    """Whether a checkpoint was trained with this class, as its code is now."""
    entry = checkpoint["transloom"]
    if network_class is TransloomForConditionalGeneration:
        return not (entry.get("variant") or unknown_part(entry["config"]))
    return bool(entry.get("variant")) and not VariantCode(**entry["variant"]).differs_from(code_of(network_class))


def has_vocabulary(checkpoint: Checkpoint, vocabulary: Vocabulary) -> bool:
    """Whether a checkpoint was trained with this vocabulary."""
    entry = checkpoint["transloom"]
    config = TransloomConfig.from_dict({"tokenizer_class": entry["config"].get("tokenizer_class")})
    return deserialize_vocabulary(entry["tokenizer"], config).fingerprint() == vocabulary.fingerprint()


def _stored_class(entry: dict[str, Any], trust_remote_code: bool) -> type[TransloomForConditionalGeneration]:
    if entry.get("variant"):
        code = VariantCode(**entry["variant"])
        if not trust_remote_code:
            raise untrusted_code_error(f"This checkpoint is of a variant, {code.class_path.rpartition('.')[2]}.")
        return code.run()
    if unknown := unknown_part(entry["config"]):
        raise InputError(
            f"This checkpoint has {unknown}, which this Transloom does not know, and holds no code of its own. Open "
            "it with the Transloom that wrote it."
        )
    return TransloomForConditionalGeneration


def provenance_of(checkpoint: Checkpoint) -> Provenance:
    return Provenance(**checkpoint["transloom"]["provenance"])
