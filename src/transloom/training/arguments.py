"""How the arguments of `TranslationData` and `TranslationModule` become settings, and their hyperparameters."""

import os
from dataclasses import asdict, fields
from difflib import get_close_matches
from typing import Any, TypeVar

from jsonargparse import ArgumentError, ArgumentParser

from transloom.common.errors import InputError
from transloom.corpus.in_memory import with_named_corpora
from transloom.corpus.settings import CORPUS_SETTINGS
from transloom.data.settings import DataSettings
from transloom.storage.variant import variant_name

from .settings import DEFAULT_SEED, ModelSettings

Settings = TypeVar("Settings", DataSettings, ModelSettings)

# These choose the weights that a run exports. A Trainer of one's own has no run, but Lightning has a callback for each.
_CALLBACK_FOR_SETTING = {"average_fraction": "WeightAveraging", "patience": "EarlyStopping"}
# Hyperparameters go into checkpoints and logs, which may be shared. So they name no file, and no code to import.
_NOT_HYPERPARAMETERS = {*CORPUS_SETTINGS, "monolingual", "init_from", "network", *_CALLBACK_FOR_SETTING}


def data_settings(arguments: dict[str, Any]) -> DataSettings:
    if isinstance(pattern := arguments.get("protect"), str):  # one pattern is no list, even if it looks like one
        arguments = arguments | {"protect": [pattern]}
    settings = _checked(DataSettings, with_named_corpora(arguments))
    if settings.monolingual:
        raise InputError(
            "monolingual is a setting of transloom.fit, which translates that text in the course of a run."
        )
    if not (settings.source_lang and settings.target_lang):
        raise InputError('TranslationData needs both languages, such as source_lang="en", target_lang="de".')
    return settings


def model_settings(arguments: dict[str, Any]) -> ModelSettings:
    for name, callback in _CALLBACK_FOR_SETTING.items():
        if arguments.get(name):
            raise InputError(f"{name} is a setting of transloom.fit. Give your own Trainer Lightning's {callback}.")
    if arguments.get("init_from"):
        arguments = arguments | {"init_from": os.fspath(arguments["init_from"])}
    if isinstance(arguments.get("network"), type):
        arguments = arguments | {"network": variant_name(arguments["network"])}
    return _checked(ModelSettings, arguments)


def _checked(kind: type[Settings], arguments: dict[str, Any]) -> Settings:
    """Returns the arguments as settings, after checking their names and types as the command does its flags'."""
    names = [field.name for field in fields(kind)]
    for name in arguments:
        if name not in names:
            guess = "".join(f" Is it {similar}?" for similar in get_close_matches(name, names, n=1))
            section = "data" if kind is DataSettings else "model"
            raise InputError(f"There is no {section} setting {name}.{guess} `transloom fit --help` lists them.")
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(kind)
    try:
        return kind(**parser.parse_object(arguments).as_dict())
    except ArgumentError as error:
        raise InputError(str(error)) from None


def hyperparameters(settings: DataSettings | ModelSettings) -> dict[str, Any]:
    return {name: value for name, value in asdict(settings).items() if name not in _NOT_HYPERPARAMETERS}


def current_seed() -> int:
    """Returns the seed that `lightning.seed_everything` was last given, or else the one that `fit` has by default."""
    return int(os.environ.get("PL_GLOBAL_SEED", DEFAULT_SEED))
