"""Loading several models as one, after checking that they read and write the same tokens."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from transloom.common.errors import InputError, setting
from transloom.data.direction import directions_of
from transloom.search.torch_backend import TorchBackend
from transloom.text.languages import list_directions, other_direction_warning

from .loading import LoadedModel, ModelName, load_stored_model, opening_model


def with_ensemble(first: LoadedModel, names: Sequence[ModelName], trust_remote_code: bool = False) -> LoadedModel:
    """Returns a model that averages `first` with the named ones. It has the device and the search of `first`."""
    if first.network is None:
        raise _ctranslate2_error("The first model")
    networks, config = [first.network], copy(first.config)
    for name in names:
        with opening_model(name, trust_remote_code) as stored:
            member = load_stored_model(stored, str(first.network.device))
        if member.network is None:
            raise _ctranslate2_error(name)
        _refuse_misfit(first, member, name)
        networks.append(member.network)
        patterns = [*(config.protected_patterns or []), *(member.config.protected_patterns or [])]
        config.protected_patterns = list(dict.fromkeys(patterns)) or None
    backend = TorchBackend(*networks, may_set_threads=first.network.device.type == "cpu")
    return replace(first, backend=backend, config=config, network=None)


def _ctranslate2_error(name: ModelName) -> InputError:
    return InputError(f"{name} is a CTranslate2 export, which {setting('ensemble')} cannot run. Give its run instead.")


def _refuse_misfit(first: LoadedModel, member: LoadedModel, name: ModelName) -> None:
    if first.config.directions and not set(directions_of(first.config)) <= set(directions_of(member.config)):
        raise InputError(
            f"{name} lacks a direction of the first model. It has {list_directions(directions_of(member.config))}."
        )
    ours, theirs = ([model.config.source_lang or "", model.config.target_lang or ""] for model in (first, member))
    if other_direction_warning(ours, theirs):
        raise InputError(f"{name} translates {theirs[0]} to {theirs[1]}, and the first model {ours[0]} to {ours[1]}.")
    has_same_size = first.config.vocab_size == member.config.vocab_size
    if not has_same_size or first.vocabulary.fingerprint() != member.vocabulary.fingerprint():
        raise InputError(
            f"{name} has another vocabulary than the first model, so their predictions cannot be averaged. Train both "
            "on the same pairs with the same vocab_size, and with different seeds."
        )
    if first.vocabulary.placeholder_ids and not member.vocabulary.placeholder_ids:
        raise InputError(f"{name} was trained without placeholders, and the first model with them. Give it first.")
