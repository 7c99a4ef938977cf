"""Choosing a direction, where a model leaves a choice.

A published model may read or write several languages, and then its config names none for that side. It tells the
source's language by itself, and is told the target's by a tag before each source, such as `>>deu<<`.
"""

from copy import copy
from typing import Any, NamedTuple

from transloom.common.errors import InputError, setting
from transloom.text.languages import other_direction_warning, parse_language

from .vocabulary import Vocabulary


class Direction(NamedTuple):
    """A model's config and its vocabulary, both set to the same two languages."""

    config: Any
    vocabulary: Vocabulary


def nearest_direction(
    config: Any, vocabulary: Vocabulary, source_lang: str | None = None, target_lang: str | None = None
) -> Direction:
    """Returns a model's direction with each of these languages that it leaves open, and otherwise with its own."""
    source, target = config.source_lang or source_lang or None, config.target_lang
    is_unnamed = not target and not vocabulary.language_tags
    if target_lang and (is_unnamed or _tag_for(target_lang, vocabulary)):
        target = target_lang.strip("<>")
    if (source, target) != (config.source_lang, config.target_lang):
        config = copy(config)
        config.source_lang, config.target_lang = source, target
    return Direction(config, tagged_for(target, vocabulary))


def tagged_for(target_lang: str | None, vocabulary: Vocabulary) -> Vocabulary:
    """Returns a vocabulary that begins each source with this language's tag, or with none if it has no such tag."""
    tag = _tag_for(target_lang, vocabulary) if target_lang else None
    if tag != vocabulary.language_tag:
        vocabulary = copy(vocabulary)
        vocabulary.language_tag = tag
    return vocabulary


def exact_direction(config: Any, vocabulary: Vocabulary, source_lang: str | None, target_lang: str | None) -> Direction:
    """Returns a model's direction between these languages, and refuses one that it lacks. None means its own."""
    direction = nearest_direction(config, vocabulary, source_lang, target_lang)
    source, target = direction.config.source_lang, direction.config.target_lang
    if vocabulary.language_tags and not target:
        choices = ", ".join(sorted(tag.strip("<>") for tag in vocabulary.language_tags))
        lack = f", but not {target_lang}" if target_lang else ""
        raise InputError(
            f"This model writes several languages{lack}. Choose one with {setting('target_lang')}: {choices}."
        )
    if mismatch := other_direction_warning([source, target], [source_lang or source, target_lang or target]):
        raise InputError(mismatch)
    return direction


def _tag_for(lang: str, vocabulary: Vocabulary) -> str | None:
    """Returns the tag that asks for a language, such as `>>cmn_Hans<<` for zh, or None if the vocabulary has none."""
    labels = [tag.strip("<>") for tag in vocabulary.language_tags]
    if lang.strip("<>") in labels:
        return f">>{lang.strip('<>')}<<"
    wanted = parse_language(lang)
    if wanted is None:
        return None
    # The commonest tag in training comes first. A rare one, such as `>>cmn<<` beside `>>cmn_Hans<<`, works badly.
    matches = []
    for tag, label in zip(vocabulary.language_tags, labels, strict=True):
        language = parse_language(label)
        if language and (language.code, language.usual_script) == (wanted.code, wanted.usual_script):
            if language.region == wanted.region:
                return tag
            matches.append(tag)
    return matches[0] if matches else None
