"""What the commands that translate share."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from transloom.corpus.settings import ReadSettings
from transloom.model import TransloomConfig
from transloom.storage.loading import LoadedModel, load_for_translating
from transloom.translation.glossary_file import load_glossary
from transloom.translation.translator import Translator


def load_translator(arguments: Namespace, model: LoadedModel | None = None) -> Translator:
    model = model or load_for_translating(arguments.model, arguments.device)
    glossary = load_glossary(arguments.glossary, settings_of(model.config, arguments.glossary_encoding))
    return Translator(model, glossary, arguments.protect)


def settings_of(config: TransloomConfig, encoding: str) -> ReadSettings:
    """For a file in the model's own languages."""
    source, target = config.source_lang or "", config.target_lang or ""
    return ReadSettings(source_lang=source, target_lang=target, encoding=encoding)


def glossary_paths(arguments: Namespace, config: TransloomConfig) -> Iterable[Path]:
    if not arguments.glossary:
        return []
    from transloom.corpus.locate import corpus_paths  # only now, because `datasets` takes a second to load

    return corpus_paths(arguments.glossary, settings_of(config, arguments.glossary_encoding))
