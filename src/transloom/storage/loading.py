"""From what a user types as MODEL to a model and its tokenizer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from transformers import AutoModelForSeq2SeqLM, GenerationConfig, PreTrainedConfig, PreTrainedTokenizerFast

from transloom.common.errors import InputError
from transloom.common.files import announce_hub_request, looks_like_hub_id
from transloom.data.tokens import vocabulary_hash
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.search.backend import Backend, TorchBackend
from transloom.search.ctranslate2_backend import CTranslate2Backend

from .stock import from_stock, is_stock_export

Loaded = tuple[Backend, PreTrainedTokenizerFast, TransloomConfig, GenerationConfig]  # what makes a `Translator`


def find_model(name: str | os.PathLike[str]) -> str:
    """A model folder or a Hub id, given one of those or a run folder."""
    path = Path(name).expanduser()
    for folder in (path, path / "model"):
        if (folder / "config.json").is_file():
            return str(folder)
    if (path / "config.yaml").is_file():
        raise InputError(
            f"The run {name} has no model folder. If it has not finished, resume it with the same fit command. "
            f"Or export its best weights: transloom export {name} OUT"
        )
    if path.is_file() and path.suffix == ".ckpt":
        raise InputError(f"{name} is a checkpoint. Make a model folder of it first: transloom export {name} OUT")
    if path.exists():
        raise InputError(f"{name} is neither a model folder (no config.json) nor a run folder (no config.yaml).")
    if not looks_like_hub_id(str(name)):
        raise InputError(f"Found no folder {name}. Give a model folder, a run folder or a Hub id such as owner/name.")
    announce_hub_request(str(name))
    return str(name)


def load_model(name: str | os.PathLike[str]) -> tuple[TransloomForConditionalGeneration, PreTrainedTokenizerFast]:
    """Uses the installed classes, and never runs code from the folder."""
    with opening_model(name) as (location, stored_config):
        if "transloom" in stored_config:
            raise ValueError("it is a CTranslate2 export, which can only translate. Give the run or its model folder.")
        is_stock = is_stock_export(stored_config)
        if (model_type := stored_config.get("model_type")) != TransloomConfig.model_type and not is_stock:
            raise ValueError(
                f"its model_type is {model_type!r}, so it is not a Transloom model. Only evaluate takes it."
            )
        search = _load_search_settings(location)
        kind: Any = AutoModelForSeq2SeqLM if is_stock else TransloomForConditionalGeneration
        model, report = kind.from_pretrained(location, output_loading_info=True, trust_remote_code=False)
        if unmatched := report["missing_keys"] or report["unexpected_keys"]:
            raise ValueError(f"its weights and config.json disagree about {min(unmatched)}.")
        if is_stock:
            model = from_stock(model)
        model.generation_config = search
        return model, _load_tokenizer(location, model.config)


def _load_search_settings(location: str) -> GenerationConfig:
    """Left to itself, transformers would pass over a damaged file, and search with its own defaults."""
    try:
        search = GenerationConfig.from_pretrained(location)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"its generation_config.json is missing or damaged. Export it again. ({error})") from error
    if search.eos_token_id is None:
        raise ValueError("its generation_config.json has lost its settings. Export it again.")
    return search


def _load_tokenizer(location: str, config: TransloomConfig) -> PreTrainedTokenizerFast:
    try:
        tokenizer = PreTrainedTokenizerFast.from_pretrained(location)
    except Exception as error:  # the tokenizers library raises nothing more exact
        raise ValueError(f"its tokenizer.json is missing or damaged. Export it again. ({error})") from error
    learned_tokens = tokenizer.backend_tokenizer.get_vocab_size(with_added_tokens=False)
    has_its_size = learned_tokens == len(config.token_sides) if config.token_sides else True
    has_its_hash = config.vocabulary_hash in (None, vocabulary_hash(tokenizer))
    if not (has_its_size and has_its_hash and len(tokenizer) <= config.vocab_size):
        raise ValueError("its tokenizer.json belongs to another model. Restore its own, or export it again.")
    return tokenizer


def load_backend(name: str | os.PathLike[str], device: torch.device) -> Loaded:
    with opening_model(name) as (location, stored_config):
        if "transloom" in stored_config:  # CTranslate2's own config.json, with ours inside
            folder = location if Path(location).is_dir() else str(snapshot_download(location))
            config = TransloomConfig.from_dict(stored_config["transloom"])
            tokenizer = _load_tokenizer(folder, config)
            backend = CTranslate2Backend(folder, config, tokenizer, device)
            return backend, tokenizer, config, _load_search_settings(folder)
    model, tokenizer = load_model(name)
    on_torch = TorchBackend(model.to(device), threaded=device.type == "cpu")
    return on_torch, tokenizer, model.config, model.generation_config


@contextmanager
def opening_model(name: str | os.PathLike[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields where the model is, and its config.json."""
    location = find_model(name)
    try:
        yield location, PreTrainedConfig.get_config_dict(location)[0]
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        hint = "" if Path(location).exists() else "\nIt is no local folder. For a Hub mirror, set HF_ENDPOINT."
        raise InputError(f"Cannot load the model {name}: {error}{hint}") from error


def choose_device(device: str | None) -> torch.device:
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=device).add(1).cpu().to(device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device {device!r}: {str(error).partition('. ')[0]}") from error
