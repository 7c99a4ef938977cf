"""From what a user types as MODEL to a model and its tokenizer."""

import os
import re
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import PreTrainedConfig, PreTrainedTokenizerFast

from transloom.data.errors import InputError
from transloom.model import TransloomConfig, TransloomForConditionalGeneration


def find_model(name: str | os.PathLike[str]) -> str:
    """A model folder or a Hub id, given one of those or a run folder."""
    path = Path(name).expanduser()
    for folder in (path, path / "model"):
        if (folder / "config.json").is_file():
            return str(folder)
    if (path / "config.yaml").is_file():
        raise InputError(
            f"The run {name} has not finished, so it has no model yet. Resume it with the same fit command, "
            f"or export what it has: transloom export {name} OUT"
        )
    if path.is_file() and path.suffix == ".ckpt":
        raise InputError(f"{name} is a checkpoint. Make a model folder of it first: transloom export {name} OUT")
    if path.exists():
        raise InputError(f"{name} is neither a model folder (no config.json) nor a run folder (no config.yaml).")
    # `runs/typo` has the form of a Hub id, but where `runs` is a folder it is no reason to go online.
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(name), re.ASCII) or path.parent.is_dir():
        raise InputError(f"Found no folder {name}. Give a model folder, a run folder or a Hub id such as owner/name.")
    return str(name)


def load_model(name: str | os.PathLike[str]) -> tuple[TransloomForConditionalGeneration, PreTrainedTokenizerFast]:
    """Uses the installed classes, and never runs code from the folder."""
    location = find_model(name)
    try:
        model_type = PreTrainedConfig.get_config_dict(location)[0].get("model_type")
        if model_type != TransloomConfig.model_type:
            raise ValueError(f"its model_type is {model_type!r}, so it is not a Transloom model.")
        loaded: Any = TransloomForConditionalGeneration.from_pretrained(location, output_loading_info=True)
        model, report = loaded
        if unmatched := report["missing_keys"] or report["unexpected_keys"]:
            raise ValueError(f"its weights and config.json disagree about {min(unmatched)}.")
        return model, PreTrainedTokenizerFast.from_pretrained(location)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        hint = "" if Path(location).exists() else "\nIt is no local folder. For a Hub mirror, set HF_ENDPOINT."
        raise InputError(f"Cannot load the model {name}: {error}{hint}") from error


def choose_device(device: str | None) -> torch.device:
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]}") from error
