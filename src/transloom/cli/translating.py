"""What the commands that translate share."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from transloom.corpus.settings import ReadSettings
from transloom.model import TransloomConfig
from transloom.storage.loading import Loaded, choose_device, load_backend
from transloom.translation.glossary_file import load_glossary
from transloom.translation.translator import Translator


def load_translator(arguments: Namespace, loaded: Loaded | None = None) -> Translator:
    backend, tokenizer, config, search = loaded or load_backend(arguments.model, choose_device(arguments.device))
    glossary = load_glossary(arguments.glossary, settings_of(config, arguments.glossary_encoding))
    return Translator(backend, tokenizer, config, search, glossary, arguments.protect)


def settings_of(config: TransloomConfig, encoding: str) -> ReadSettings:
    """For a file in the model's own languages."""
    source, target = config.source_lang or "", config.target_lang or ""
    return ReadSettings(source_lang=source, target_lang=target, encoding=encoding)


def glossary_paths(arguments: Namespace, config: TransloomConfig) -> Iterable[Path]:
    if not arguments.glossary:
        return []
    from transloom.corpus.locate import corpus_paths  # only now, because `datasets` takes a second to load

    return corpus_paths(arguments.glossary, settings_of(config, arguments.glossary_encoding))
