"""From a command's arguments to what it works with: a translator, and the settings for reading a corpus."""

import logging
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from babel import Locale

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.corpus.settings import MixtureSettings, ReadSettings
from transloom.data.direction import exact_direction, nearest_direction
from transloom.text.languages import are_two_languages, other_direction_warning
from transloom.translation.glossary_file import load_glossary
from transloom.translation.translator import Translator

if TYPE_CHECKING:
    from transloom.model import TransloomConfig
    from transloom.storage.loading import LoadedModel

log = logging.getLogger(__name__)

_Settings = TypeVar("_Settings", ReadSettings, MixtureSettings)


def in_asked_direction(arguments: Namespace, model: "LoadedModel") -> "LoadedModel":
    """Returns a model in the direction of --source_lang and --target_lang, and refuses one that it lacks."""
    return model.turned_to(
        exact_direction(model.config, model.vocabulary, arguments.source_lang, arguments.target_lang)
    )


def in_named_direction(name: str, arguments: Namespace, model: "LoadedModel") -> "LoadedModel":
    """Does the same for a server or a document, which must state both languages."""
    model = in_asked_direction(arguments, model)
    if model.vocabulary.is_published and not (model.config.source_lang and model.config.target_lang):
        raise _unnamed_languages_error(name)
    return model


def for_corpus(model: "LoadedModel", source_lang: str | None, target_lang: str | None) -> "LoadedModel":
    """Returns a model in a corpus's direction, as far as it has a choice. The labels may be only names of columns."""
    return model.turned_to(nearest_direction(model.config, model.vocabulary, source_lang, target_lang))


def load_translator(arguments: Namespace, model: "LoadedModel") -> Translator:
    """Returns a translator for a model, with the command's glossary and protection."""
    glossary = load_glossary(arguments.glossary, settings_of(model.config, arguments.glossary_encoding))
    return Translator(model, glossary, arguments.protect)


def named_file(name: str | None) -> File | None:
    """Returns the file that a flag names, or None for standard input or output."""
    return None if name in (None, "-") else File(Path(str(name)).expanduser())


def reference_paths(arguments: Namespace, config: "TransloomConfig") -> list[Path]:
    """Returns the files that --glossary and --memory stand for, so that no output replaces them."""
    corpora = [(name, "utf-8") for name in getattr(arguments, "memory", [])]
    if arguments.glossary:
        corpora.append((arguments.glossary, arguments.glossary_encoding))
    if not corpora:
        return []
    from transloom.corpus.locate import corpus_paths

    return [path for name, encoding in corpora for path in corpus_paths(name, settings_of(config, encoding))]


def refuse_other_language(file: File, texts: list[str], config: "TransloomConfig", arguments: Namespace) -> None:
    """Refuses a file that is clearly not in the model's source language, unless --source_lang says that it is."""
    if arguments.source_lang or not are_two_languages(config.source_lang, config.target_lang):
        return
    from transloom.text.identifier import other_language  # only now, because a pipe should not wait for it

    if code := other_language(texts, config.source_lang or ""):
        raise InputError(
            f"{file} seems to be in {Locale('en').languages.get(code, code)}, but the model translates from "
            f"{config.source_lang}. To translate it all the same, give --source_lang {config.source_lang}."
        )


def settings_of(config: "TransloomConfig", encoding: str) -> ReadSettings:
    """Returns the settings for reading a file in a model's own languages, such as a glossary."""
    return ReadSettings(source_lang=config.source_lang or "", target_lang=config.target_lang or "", encoding=encoding)


def settings_from(arguments: Namespace, settings_class: type[_Settings]) -> _Settings:
    """Returns settings that have the values of the flags with the same names, and their defaults for the rest."""
    values = {}
    for field in fields(settings_class):
        value = getattr(arguments, field.name, None)
        if value is not None:
            values[field.name] = value
    return settings_class(**values)


def settings_for_model(arguments: Namespace, config: Any) -> ReadSettings:
    """Returns the settings for reading a corpus that a model is to work on. The languages default to the model's."""
    # The config of a model that is not ours may lack these.
    model_source_lang = getattr(config, "source_lang", None)
    model_target_lang = getattr(config, "target_lang", None)
    settings = settings_from(arguments, ReadSettings)
    source_lang = settings.source_lang or model_source_lang
    target_lang = settings.target_lang or model_target_lang
    if not (source_lang and target_lang):
        raise _unnamed_languages_error(arguments.model)
    if warning := other_direction_warning([model_source_lang, model_target_lang], [source_lang, target_lang]):
        log.warning("%s", warning)
    return replace(settings, source_lang=source_lang, target_lang=target_lang)


def _unnamed_languages_error(model_name: str) -> InputError:
    return InputError(f"{model_name} does not name its languages. Give --source_lang and --target_lang.")
