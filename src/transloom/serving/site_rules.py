"""The rules of the text layer as data, for `assets/text_layer.js`. Its patterns are those that Python uses."""

from itertools import count, product
from string import ascii_lowercase
from typing import Any

import regex
from babel.numbers import get_decimal_symbol, get_group_symbol

from transloom.data.direction import directions_of, exact_direction
from transloom.data.tokenizer import WORD_PATTERN
from transloom.search.policy import LENGTH_SLACK
from transloom.storage.loading import LoadedModel
from transloom.text import names
from transloom.text.languages import Direction, language_code, locale_of
from transloom.text.normalising import TIDYING, Normaliser
from transloom.text.number_words import find_number_words
from transloom.text.sentence_ends import SENTENCE_END, SURE_END, is_abbreviation, no_end_pattern
from transloom.text.sentences import LIST_MARK, MAX_LIST_MARKS
from transloom.text.spans import STANDARD_SPAN
from transloom.text.symbols import EMOJI_RUN, SYMBOL_RUN
from transloom.translation.pieces import RELIABLE_LENGTH_FACTOR
from transloom.translation.text_layer import source_lexicon

from .languages import api_directions, english_name

_NOTHING = "(?!)"


def rules_of(model: LoadedModel) -> dict[str, Any]:
    """Returns what the worker needs to know of a model, beside its graphs and its tokenizer."""
    config, vocabulary = model.config, model.vocabulary
    directions = directions_of(config)
    if vocabulary.is_published and vocabulary.language_tags:
        directions = [Direction(directions[0].source, tag.strip("<>")) for tag in vocabulary.language_tags]
    rules: dict[str, Any] = {}
    targets: dict[str, list[str]] = {}
    codes = api_directions([Direction(source or "source", target or "target") for source, target in directions])
    for direction, (source, target) in zip(directions, codes, strict=True):
        targets.setdefault(source, []).append(target)
        targets.setdefault(target, [])
        directed = model.turned_to(exact_direction(config, vocabulary, *direction))
        rules.setdefault(f"{source} {target}", _direction_rules(directed))  # of two tags for one language, the first
    span = "|".join([*(config.protected_patterns or []), STANDARD_SPAN.pattern])
    return {
        "languages": [{"code": code, "name": english_name(code), "targets": own} for code, own in targets.items()],
        "directions": rules,
        "patterns": {
            "span": [for_javascript(span), "g"],
            "emoji": [for_javascript(EMOJI_RUN.pattern), "g"],
            "symbol": [for_javascript(SYMBOL_RUN.pattern), "g"],
            "end": [for_javascript(SENTENCE_END.pattern), "g"],
            "list_mark": [for_javascript(f"(?:{LIST_MARK.pattern}){{1,{MAX_LIST_MARKS}}}"), "y"],
            "code_name": [for_javascript(names.CODE_NAME.pattern), "g"],
        },
        "word": for_javascript(WORD_PATTERN),
        "target_tokens": vocabulary.tokens_of(range(len(vocabulary)), "target") if config.source_vocab_size else None,
        "heads": config.num_heads,
        "head_width": config.d_model // config.num_heads,
        "start_id": vocabulary.start_id,
        "end_id": vocabulary.end_id,
        "banned_ids": vocabulary.banned_ids,
        "placeholder_ids": list(vocabulary.placeholder_ids),
        "max_length_ratio": config.max_length_ratio,
        "length_slack": LENGTH_SLACK,
        "max_reliable_tokens": int(RELIABLE_LENGTH_FACTOR * config.usual_source_tokens),
        "max_letters_per_token": names.MAX_LETTERS_PER_TOKEN,
    }


def _direction_rules(model: LoadedModel) -> dict[str, Any]:
    source, target, vocabulary = model.config.source_lang or "", model.config.target_lang or "", model.vocabulary
    code, lexicon = language_code(source) or "en", source_lexicon(vocabulary, model.config.token_sides)
    # sentencex does not list its abbreviations, so it is asked about every short word and each of the model's.
    short_words = ("".join(letters) for length in (1, 2, 3) for letters in product(ascii_lowercase, repeat=length))
    candidates = {*short_words, *(word.lower() for word in lexicon.words)}
    locales = [locale_of(language) or "en" for language in (source, target)]
    normaliser, name_finder = Normaliser(lexicon), names.NameFinder(lexicon, source, target)
    return {
        "tag": vocabulary.ids_of([vocabulary.language_tag]) if vocabulary.language_tag else [],
        "patterns": {
            "sure_end": [for_javascript(SURE_END[code].pattern if code in SURE_END else _NOTHING), "y"],
            "no_end": [for_javascript(no_end_pattern(code).pattern), "y"],
            "ordinary_word": [for_javascript(names.ENGLISH_ORDINARY_WORD.pattern if code == "en" else _NOTHING), "iy"],
            "adjective": [for_javascript(names.ENGLISH_ADJECTIVE.pattern if code == "en" else _NOTHING), "y"],
        },
        "replacements": [[for_javascript(pattern.pattern), new] for pattern, new in TIDYING + normaliser.replacements],
        "respellings": _respellings(normaliser),
        "number_words": _number_words(model),
        "translated_names": sorted(names.translated_names(code, language_code(target) or "")),
        "abbreviations": sorted(word for word in candidates if _is_abbreviation(word, code)),
        "characters": "".join(sorted(lexicon.characters)),
        "words": sorted(lexicon.words),
        "is_lower_case": lexicon.is_lower_case,
        "finds_names": name_finder.finds_any,
        "trusts_capitals": name_finder.trusts_capitals,
        "separators": [
            {"group": get_group_symbol(locale), "decimal": get_decimal_symbol(locale)} for locale in locales
        ],
    }


def _is_abbreviation(word: str, code: str) -> bool:
    before_stop = f"a {word}"
    return is_abbreviation(f"{before_stop}. Xxxx", len(before_stop), code)  # a real word might start a sentence


def _respellings(normaliser: Normaliser) -> dict[str, str]:
    """Returns each 16-bit character that the model gets in another form, such as ﬁ, with that form."""
    forms = {character: normaliser.normalise(character) for character in map(chr, range(0x10000))}
    return {character: form for character, form in forms.items() if form != character}


def _number_words(model: LoadedModel) -> dict[str, list[str]]:
    """Returns the words of the model's vocabulary that are numbers in the target language, by their values."""
    vocabulary, code = model.vocabulary, language_code(model.config.target_lang) or ""
    words: dict[str, list[str]] = {}
    for token in vocabulary.tokens_of(range(len(vocabulary)), "target"):
        word = token.strip(" ▁").lower()
        for start, end, values in find_number_words(word, code):
            if word[start:end] == word:
                for value in values:
                    words.setdefault(value, []).append(word)
    return words


_ESCAPE = r"\\(?:[pP]\{[^}]+\}|U\w{8}|u\w{4}|x\w{2}|.)"
_TOKEN = regex.compile(
    rf"(?P<set>\[\^?\]?(?:{_ESCAPE}|[^\]])*+\])|(?P<opens>\((?:\?(?:P?<\w+>|<?[=!]|[>:]|i:))?)"
    rf"|(?P<repeat>(?:[*+?]|\{{\d+(?:,\d*)?\}})(?P<possessive>\+)?\??)|{_ESCAPE}|.",
    regex.DOTALL,
)
_IN_SET = regex.compile(rf"{_ESCAPE}|.", regex.DOTALL)
_WORD = r"[\p{L}\p{M}\p{Nd}\p{Pc}]"
_CLASSES = {
    r"\w": _WORD,
    r"\W": f"[^{_WORD}]",
    r"\d": r"\p{Nd}",
    r"\D": r"\P{Nd}",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
}


def for_javascript(pattern: str) -> str:
    """Returns a pattern of the `regex` module as one for JavaScript's flag v, with no groups to refer to.

    It reads the pattern as sets, openings of groups, repeats and single characters, and respells each. So
    `(?P<a>\\d)\\.` becomes `(?:\\p{Nd})\\x2e`.
    """
    numbers = count()

    def atomic(text: str) -> str:
        """JavaScript has no possessive repeats. But it never backtracks into a lookahead, so one can stand in."""
        name = f"atomic{next(numbers)}"
        is_looking_behind = any(opening in ("(?<=", "(?<!") for opening, _ in open_groups)
        return text if is_looking_behind else rf"(?:(?=(?<{name}>{text}))\k<{name}>)"

    open_groups: list[tuple[str, list[str]]] = [("", [])]  # for each, how it opens and its atoms so far
    for token in _TOKEN.finditer(pattern):
        atoms = open_groups[-1][1]
        if token["opens"]:
            open_groups.append((token[0], []))
        elif token[0] == ")":
            opening, inner = open_groups.pop()
            group = (opening if opening in ("(?=", "(?!", "(?<=", "(?<!", "(?i:") else "(?:") + "".join(inner) + ")"
            open_groups[-1][1].append(atomic(group) if opening == "(?>" else group)
        elif token["repeat"]:
            atoms[-1] = atomic(atoms[-1] + token[0][:-1]) if token["possessive"] else atoms[-1] + token[0]
        elif token["set"]:
            atoms.append(_character_set(token[0]))
        else:
            atoms.append(token[0] if token[0] in "|^$." else _character(token[0]))
    return "".join(open_groups[0][1])


def _character_set(text: str) -> str:
    start = "[^" if text.startswith("[^") else "["
    members = _IN_SET.findall(text[len(start) : -1])
    is_range = [member == "-" and 0 < index < len(members) - 1 for index, member in enumerate(members)]
    return (
        start
        + "".join("-" if flag else _character(member) for member, flag in zip(members, is_range, strict=True))
        + "]"
    )


def _character(text: str) -> str:
    """Returns one character, or a class of them. Punctuation is written by its number, which is right everywhere."""
    if text in _CLASSES:
        return _CLASSES[text]
    if text.startswith("\\U"):
        return rf"\u{{{int(text[2:], 16):x}}}"
    if text[:2] in (r"\p", r"\P"):
        # JavaScript wants a script named as one. Our other properties have one or two letters, or an underscore.
        name = text[3:-1]
        is_script = len(name) > 2 and name.isalpha() and name != "Emoji"
        return f"{text[:3]}Script={name}}}" if is_script else text
    character = text.removeprefix("\\") if len(text) == 2 else text
    return (
        rf"\x{ord(character):02x}" if len(character) == 1 and character.isascii() and not character.isalnum() else text
    )
