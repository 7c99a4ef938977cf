"""From what a user types as MODEL, which is a model folder, a run folder or a Hub id, to a model in memory.

A CTranslate2 export starts in a moment, because it needs neither torch nor transformers. So whatever needs them is
imported only when another format asks for it, and lies in `networks.py`.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from safetensors import SafetensorError

from transloom.common.errors import InputError, is_out_of_memory
from transloom.common.files import announce_hub_request, looks_like_hub_id
from transloom.data.direction import Directed
from transloom.data.vocabulary import Vocabulary
from transloom.search.backend import Backend
from transloom.search.ctranslate2_backend import CTranslate2Backend
from transloom.search.policy import SearchPolicy

from .run_folder import FORMAT_VERSION, RunFolder
from .vocabularies import read_vocabulary

if TYPE_CHECKING:
    from transloom.model import TransloomConfig, TransloomForConditionalGeneration

ModelName = str | os.PathLike[str]

# What translating reads from a config, with `TransloomConfig`'s defaults for an export that does not state it.
CONFIG_DEFAULTS = {
    "source_lang": None, "target_lang": None, "directions": None, "max_length_ratio": 2.0, "usual_source_tokens": 256,
    "bleu_tokenize": None, "token_sides": None, "token_frequencies": None, "vocabulary_hash": None,
    "carries_placeholders": False, "protected_patterns": None, "length_offset": 0,
}  # fmt: skip


@dataclass(frozen=True)
class LoadedModel:
    """All that a `Translator` needs of a model, whichever engine runs it."""

    backend: Backend
    vocabulary: Vocabulary
    config: "TransloomConfig"
    policy: SearchPolicy
    network: "TransloomForConditionalGeneration | None" = None  # None for an ensemble, or for another engine

    @classmethod
    def from_network(
        cls, network: "TransloomForConditionalGeneration", vocabulary: Vocabulary, may_set_threads: bool = False
    ) -> "LoadedModel":
        from transloom.search.torch_backend import TorchBackend

        policy = SearchPolicy.of_model(network.config, network.generation_config, vocabulary)
        return cls(TorchBackend(network, may_set_threads=may_set_threads), vocabulary, network.config, policy, network)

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


def load_for_translating(
    name: ModelName, device_name: str | None = None, trust_remote_code: bool = False
) -> LoadedModel:
    """Returns a model of any of our formats, on the given device or else on the best one."""
    with opening_model(name, trust_remote_code) as stored:
        return load_stored_model(stored, device_name)


def load_stored_model(stored: StoredModel, device_name: str | None) -> LoadedModel:
    """Returns a model that `opening_model` has found, ready to translate on the given device or the default one."""
    if stored.format == "ctranslate2":
        # It needs other CUDA libraries than torch brings, so torch's having a GPU does not show that it has one.
        return _load_ctranslate2(stored, device_name or "cpu")
    from transloom.search.devices import chosen_device

    from .networks import load_network

    device = chosen_device(device_name)
    network, vocabulary = load_network(stored)
    return LoadedModel.from_network(network.to(device), vocabulary, may_set_threads=device.type == "cpu")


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
    path = Path(location, "config.json")
    if not path.is_file():
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download(location, "config.json"))
    try:
        return {**json.loads(path.read_bytes())}
    except (ValueError, TypeError) as error:
        raise ValueError(f"its config.json holds no settings. Export it again. ({error})") from error


def _format_of(location: str, config: dict[str, Any]) -> Format:
    if "transloom" in config:  # CTranslate2's own config.json, with ours inside
        return "ctranslate2"
    if config.get("transloom_format") == "onnx":
        raise ValueError("it is an ONNX export, for browsers and other engines. Give the run or its model folder.")
    from .networks import format_of_network

    return format_of_network(location, config)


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


def _load_ctranslate2(stored: StoredModel, device_name: str) -> LoadedModel:
    folder = stored.location
    if not Path(folder).is_dir():
        from huggingface_hub import snapshot_download

        folder = str(snapshot_download(folder))
    config: Any = SimpleNamespace(**CONFIG_DEFAULTS | stored.config["transloom"])
    if config.format_version > FORMAT_VERSION:
        raise ValueError(f"it has format version {config.format_version}. Upgrade Transloom.")
    try:
        search = json.loads(Path(folder, "generation_config.json").read_bytes())
        generation_config = SimpleNamespace(**{"num_beams": None, "length_penalty": None} | search)
        if "eos_token_id" not in search:
            raise ValueError("it has lost its settings")
    except (OSError, ValueError, TypeError) as error:
        raise ValueError(f"its generation_config.json is missing or damaged. Export it again. ({error})") from error
    vocabulary = read_vocabulary(folder, config)
    policy = SearchPolicy.of_model(config, generation_config, vocabulary)
    return LoadedModel(CTranslate2Backend(folder, vocabulary, device_name), vocabulary, config, policy)
