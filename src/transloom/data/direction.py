"""Choosing a direction, where a model leaves a choice.

A model that reads or writes several languages names none for that side in its config. It tells the source's language
by itself, and is told the target's by a tag before each source, such as `>>de<<`. Our own models list their
directions. A published one has only its tags.
"""

from copy import copy
from typing import Any, NamedTuple

import regex

from transloom.common.errors import InputError, setting
from transloom.text.languages import (
    Direction,
    directions_matching,
    list_directions,
    other_direction_warning,
    parse_language,
)

from .token_frequencies import token_sides
from .vocabulary import Vocabulary


class Directed(NamedTuple):
    """A model's config and its vocabulary, both set to the same two languages."""

    config: Any
    vocabulary: Vocabulary


def directions_of(config: Any) -> list[Direction]:
    """Returns a model's directions. A language that a published model does not name is empty."""
    if config.directions:
        return [Direction(*languages) for languages in config.directions]
    return [Direction(config.source_lang or "", config.target_lang or "")]


def nearest_direction(
    config: Any, vocabulary: Vocabulary, source_lang: str | None = None, target_lang: str | None = None
) -> Directed:
    """Returns a model in each of these languages that it leaves open, and otherwise in its own.

    A model that lists several directions has none of its own, so there the languages must choose one of them.
    """
    if config.directions:
        return _in_listed_direction(config, vocabulary, source_lang, target_lang)
    source, target = config.source_lang or source_lang or None, config.target_lang
    is_unnamed = not target and not vocabulary.language_tags
    if target_lang and (is_unnamed or (vocabulary.is_published and _tag_for(target_lang, vocabulary))):
        target = target_lang.strip("<>")
    if (source, target) != (config.source_lang, config.target_lang):
        config = copy(config)
        config.source_lang, config.target_lang = source, target
    return Directed(config, tagged_for(target, vocabulary))


def exact_direction(config: Any, vocabulary: Vocabulary, source_lang: str | None, target_lang: str | None) -> Directed:
    """Returns a model between these languages, and refuses a direction that it lacks. None means its own."""
    directed = nearest_direction(config, vocabulary, source_lang, target_lang)
    source, target = directed.config.source_lang, directed.config.target_lang
    if vocabulary.language_tags and not target:
        choices = ", ".join(sorted(tag.strip("<>") for tag in vocabulary.language_tags))
        lack = f", but not {target_lang}" if target_lang else ""
        raise InputError(
            f"This model writes several languages{lack}. Choose one with {setting('target_lang')}: {choices}."
        )
    if mismatch := other_direction_warning([source, target], [source_lang or source, target_lang or target]):
        raise InputError(mismatch)
    return directed


def _in_listed_direction(
    config: Any, vocabulary: Vocabulary, source_lang: str | None, target_lang: str | None
) -> Directed:
    directions = directions_of(config)
    source_lang, target_lang = source_lang or config.source_lang, target_lang or config.target_lang
    matches = directions_matching(directions, source_lang, target_lang)
    if not matches:
        asked = f"from {source_lang or 'any language'} to {target_lang or 'any language'}"
        raise InputError(f"This model does not translate {asked}. It translates {list_directions(directions)}.")
    if len(matches) > 1:
        open_sides = [side for side in Direction._fields if len({getattr(match, side) for match in matches}) > 1]
        names = " and ".join(setting(f"{side}_lang") for side in open_sides)
        raise InputError(f"This model translates {list_directions(matches)}. Choose with {names}.")

    [(source, target)] = matches
    if (source, target) != (config.source_lang, config.target_lang):
        config = copy(config)
        config.source_lang, config.target_lang = source, target
        if frequencies := config.token_frequencies:
            config.token_sides = token_sides(frequencies[source], frequencies[target])
    return Directed(config, tagged_for(target, vocabulary))


def tagged_for(target_lang: str | None, vocabulary: Vocabulary) -> Vocabulary:
    """Returns a vocabulary that begins each source with this language's tag, or with none if it has no such tag."""
    tag = _tag_for(target_lang, vocabulary) if target_lang else None
    if tag != vocabulary.language_tag:
        vocabulary = copy(vocabulary)
        vocabulary.language_tag = tag
    return vocabulary


def new_tag(lang: str) -> str:
    """Returns the tag that a vocabulary of ours gets for a language."""
    return ">>" + regex.sub(r"[<>\s]", "_", lang.strip("<>"))[:40] + "<<"


def _tag_for(lang: str, vocabulary: Vocabulary) -> str | None:
    """Returns the tag that asks for a language, such as `>>cmn_Hans<<` for zh, or None if the vocabulary has none."""
    labels = [tag.strip("<>") for tag in vocabulary.language_tags]
    if new_tag(lang) in vocabulary.language_tags:
        return new_tag(lang)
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
