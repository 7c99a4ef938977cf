"""From what a user types as MODEL, which is a model folder, a run folder or a Hub id, to a model in memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from transformers import AutoModelForSeq2SeqLM, GenerationConfig, PreTrainedConfig

from transloom.common.errors import InputError, is_out_of_memory
from transloom.common.files import announce_hub_request, looks_like_hub_id
from transloom.data.direction import Directed
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.model.config import FORMAT_VERSION
from transloom.search.backend import Backend, TorchBackend
from transloom.search.ctranslate2_backend import CTranslate2Backend
from transloom.search.devices import default_device, named_device
from transloom.search.policy import SearchPolicy

from .marian import load_marian, unsupported_part
from .probe import refuse_if_unequal, target_logprobs
from .run_folder import RunFolder
from .stock import from_stock, is_stock_export, transloom_config
from .variant import stored_class_path, unknown_part, untrusted_code_error
from .variant_code import VariantCode
from .vocabularies import read_vocabulary, vocabulary_in_memory
from .weights import load_weights

ModelName = str | os.PathLike[str]


@dataclass(frozen=True)
class LoadedModel:
    """All that a `Translator` needs of a model, whichever engine runs it."""

    backend: Backend
    vocabulary: Vocabulary
    config: TransloomConfig
    policy: SearchPolicy
    network: TransloomForConditionalGeneration | None = None  # None for an ensemble, or for another engine

    @classmethod
    def from_network(
        cls, network: TransloomForConditionalGeneration, vocabulary: Vocabulary, two_threads: bool = False
    ) -> "LoadedModel":
        policy = SearchPolicy.of_model(network.config, network.generation_config, vocabulary)
        return cls(TorchBackend(network, two_threads=two_threads), vocabulary, network.config, policy, network)

    def turned_to(self, directed: Directed) -> "LoadedModel":
        """Returns the same weights, set to translate in another of their directions."""
        return replace(self, config=directed.config, vocabulary=directed.vocabulary)


Format = Literal["hub", "stock", "ctranslate2", "marian", "foreign"]


class StoredModel(NamedTuple):
    """A model that has been found, but not yet loaded."""

    location: str  # a model folder or a Hub id
    config: dict[str, Any]  # its config.json
    format: Format  # one of `export`'s, or "marian" for a published model that we can run, or "foreign" for any other
    trust_remote_code: bool = False  # whether the user lets its own code run


def load_model(
    name: ModelName, trust_remote_code: bool = False
) -> tuple[TransloomForConditionalGeneration, Vocabulary]:
    """Returns a model and its vocabulary. Only a variant runs code from its folder, and only if it is trusted."""
    with opening_model(name, trust_remote_code) as stored:
        return load_network(stored)


def load_for_translating(
    name: ModelName, device_name: str | None = None, trust_remote_code: bool = False
) -> LoadedModel:
    """Returns a model of any of our formats, on the given device or else on the best one."""
    device = named_device(device_name) if device_name else None
    with opening_model(name, trust_remote_code) as stored:
        return load_stored_model(stored, device)


def load_from_memory(network: Any, tokenizer: Any) -> LoadedModel:
    """Returns a model that the user holds, with its tokenizer or `Vocabulary`. The weights are shared, not copied."""
    if not hasattr(network, "output_projection"):  # its class may be a model folder's own copy of ours
        raise TypeError(
            f"from_model takes a TransloomForConditionalGeneration, not a {type(network).__name__}. "
            "A TranslationModule has one as its `network`. For a folder, use from_pretrained."
        )
    return LoadedModel.from_network(network, vocabulary_in_memory(tokenizer, network.config))


def load_stored_model(stored: StoredModel, device: torch.device | None) -> LoadedModel:
    """Returns a model that `opening_model` has found, ready to translate on the given device or the default one."""
    if stored.format == "ctranslate2":
        # It needs other CUDA libraries than torch brings, so torch's having a GPU does not show that it has one.
        return _load_ctranslate2(stored, device or torch.device("cpu"))
    device = device or default_device()
    network, vocabulary = load_network(stored)
    return LoadedModel.from_network(network.to(device), vocabulary, two_threads=device.type == "cpu")


@contextmanager
def opening_model(name: ModelName, trust_remote_code: bool = False) -> Iterator[StoredModel]:
    """Finds a model. Whatever goes wrong while it is loaded within this context becomes an error that names it."""
    location = _find_model(name)
    try:
        config = _read_config(location)
        yield StoredModel(location, config, _format_of(location, config), trust_remote_code)
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        if is_out_of_memory(error):
            raise
        was_found = Path(location).exists() or isinstance(error, InputError)
        hint = "" if was_found else "\nIt is no local folder. For a Hub mirror, set HF_ENDPOINT."
        raise InputError(f"Cannot load the model {name}: {error}{hint}") from error


def _read_config(location: str) -> dict[str, Any]:
    try:
        return {**PreTrainedConfig.get_config_dict(location)[0]}
    except (AttributeError, TypeError) as error:
        raise ValueError("its config.json holds no settings. Export it again.") from error


def _format_of(location: str, config: dict[str, Any]) -> Format:
    if "transloom" in config:  # CTranslate2's own config.json, with ours inside
        return "ctranslate2"
    if is_stock_export(config):
        return "stock"
    has_our_fields = {"format_version", "max_length_ratio"} <= config.keys()  # a variant has another type
    if has_our_fields or config.get("model_type") == TransloomConfig.model_type:
        return "hub"
    return "foreign" if unsupported_part(location, config) else "marian"


def _find_model(name: ModelName) -> str:
    """Returns the model folder or the Hub id that a name stands for."""
    path = Path(name).expanduser()
    run = RunFolder(path)
    for folder in (path, run.model):
        if (folder / "config.json").is_file():
            return str(folder)
    if run.config.is_file():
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


def load_network(stored: StoredModel) -> tuple[TransloomForConditionalGeneration, Vocabulary]:
    """Returns the network and the vocabulary of a model that `opening_model` has found."""
    if stored.format == "ctranslate2":
        raise ValueError("it is a CTranslate2 export, which can only translate. Give the run or its model folder.")
    if stored.format == "foreign":
        cause = unsupported_part(stored.location, stored.config)
        raise InputError(
            f"{cause}, which our Transformer cannot run. Only the commands translate and evaluate take it."
        )
    if stored.format == "marian":
        return load_marian(stored.location)

    generation_config = _load_generation_config(stored.location)
    network = _load_stock_export(stored) if stored.format == "stock" else _load_hub_folder(stored)
    network.generation_config = generation_config
    return network, read_vocabulary(stored.location, network.config)


def _load_stock_export(stored: StoredModel) -> TransloomForConditionalGeneration:
    stock = load_weights(AutoModelForSeq2SeqLM, stored.location)
    network = from_stock(stock, transloom_config(stock.config))
    refuse_if_unequal(network, partial(target_logprobs, stock), "stock")
    return network


def _load_hub_folder(stored: StoredModel) -> TransloomForConditionalGeneration:
    network_class = _network_class(stored)
    is_variant = network_class is not TransloomForConditionalGeneration
    return load_weights(network_class, stored.location, may_be_zero=is_variant)


def _network_class(stored: StoredModel) -> type[TransloomForConditionalGeneration]:
    """Returns the installed class if it knows all of a folder's config, and otherwise the folder's own."""
    cause = None
    try:
        TransloomConfig.from_dict(dict(stored.config))
    except (ValueError, TypeError) as error:
        if stored.config.get("format_version", 0) > FORMAT_VERSION:
            raise
        cause = str(error)
    if unknown := unknown_part(stored.config):
        cause = f"its config.json has {unknown}, which Transloom does not know."
    if cause is None:
        return TransloomForConditionalGeneration

    class_path = stored_class_path(stored.config)
    if class_path is None:
        raise ValueError(f"{cause} The folder has no code of its own.")
    if not stored.trust_remote_code:
        raise untrusted_code_error(cause)
    return VariantCode.in_folder(stored.location, class_path).run()


def _load_ctranslate2(stored: StoredModel, device: torch.device) -> LoadedModel:
    folder = stored.location if Path(stored.location).is_dir() else str(snapshot_download(stored.location))
    config = TransloomConfig.from_dict(stored.config["transloom"])
    vocabulary = read_vocabulary(folder, config)
    policy = SearchPolicy.of_model(config, _load_generation_config(folder), vocabulary)
    return LoadedModel(CTranslate2Backend(folder, vocabulary, device), vocabulary, config, policy)


def _load_generation_config(location: str) -> GenerationConfig:
    """Returns the search settings. Left to itself, transformers would pass over a damaged file and use its defaults."""
    try:
        generation_config = GenerationConfig.from_pretrained(location)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"its generation_config.json is missing or damaged. Export it again. ({error})") from error
    if generation_config.eos_token_id is None:
        raise ValueError("its generation_config.json has lost its settings. Export it again.")
    return generation_config
