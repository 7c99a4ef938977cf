"""Which split each part of a corpus belongs to, going by its name.

`train.tsv` and `test.tsv` are plain. But `blood-test.tsv` may be a document about blood tests, and taking it for the
test split would keep its pairs from training. So there are three steps:

1. A name says a split if it ends in a word for one, or has such a word anywhere when the names show several splits.
2. A part whose name says no split is trained on, unless the corpus has a training file of its own.
3. The guard `left_out` refuses a corpus in which a doubtful name would keep pairs from training.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from transloom.common.errors import setting
from transloom.text.languages import language_code

from .parts import LACKS_LANGUAGES, Contents, Part, Unread
from .settings import ReadSettings, refusal_by

HELD_OUT = ("validation", "test")

_SPLIT_OF_WORD = {
    "train": "train", "training": "train",
    "validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
    "devel": "validation", "newsdev": "validation",
    "test": "test", "testing": "test", "tst": "test", "devtest": "test", "newstest": "test",
}  # fmt: skip
_FILLER_WORDS = {"of", "set", "data", "split", "pairs"}  # as in `test_set`, or `train-00000-of-00002`


class PartsBySplit(NamedTuple):
    """The parts of "train", "validation" and "test", as far as the corpus has them, and what was passed over."""

    splits: dict[str, list[Part]]
    passed_over: list[Unread]


class _NamedPart(NamedTuple):
    """A part, and what its name says."""

    part: Part
    split: str | None  # None if it belongs to no split, and so is left out
    title: str  # the rest of its name: "blood" for `blood-test.tsv`, and "" for `test.tsv`


def sort_into_splits(corpora: list[Contents], settings: ReadSettings, held_out: Collection[Part]) -> PartsBySplit:
    """Returns the parts of each split. If all belong to one split, that is "train", whatever their names say.

    `held_out` has the parts that the user gave as validation or test pairs. Their names are never in doubt.
    """
    named_parts = _name_each_part_once(corpora, settings)
    passed_over = [entry for contents in corpora for entry in contents.values() if isinstance(entry, Unread)]

    given = {part.identity for part in held_out}
    known_by_name_only = [named for named in named_parts if named.part.identity not in given]
    for named in known_by_name_only:
        if named.split is None:
            reason = "its name says no split, beside a training file (to train on it, give it after the folder)"
            passed_over.append(Unread(named.part.name, reason, holds_pairs="yes"))
    if "left_out" not in settings.disable_rules:
        _refuse_doubtful_names(known_by_name_only)
        _refuse_unread_pairs(passed_over)

    splits: dict[str, list[Part]] = defaultdict(list)
    for named in named_parts:
        if named.split is not None:
            splits[named.split].append(named.part)
    # Beside files in other languages, a lone test file is what it says, and those languages just lack training pairs.
    if len(splits) == 1 and not any(unread.reason == LACKS_LANGUAGES for unread in passed_over):
        [parts] = splits.values()
        return PartsBySplit({"train": parts}, passed_over)
    return PartsBySplit(dict(splits), passed_over)


def _name_each_part_once(corpora: list[Contents], settings: ReadSettings) -> list[_NamedPart]:
    """Joins the corpora. A part that is given twice, as by `train.en` and `train.de`, keeps the first split it gets."""
    by_identity: dict[str, _NamedPart] = {}
    for contents in corpora:
        for named in _name_parts(contents, settings):
            earlier = by_identity.get(named.part.identity)
            if earlier is None or earlier.split is None:
                by_identity[named.part.identity] = named
    return list(by_identity.values())


def _name_parts(contents: Contents, settings: ReadSettings) -> list[_NamedPart]:
    """Returns the parts of one corpus, each with its split and its title."""
    parts = {name: entry for name, entry in contents.items() if isinstance(entry, Part)}
    splits = _splits_of(list(parts))
    named_parts = [_NamedPart(part, splits[name], _title_of(name)) for name, part in parts.items()]
    if _has_training_file(named_parts, settings):
        return named_parts
    return [named._replace(split=named.split or "train") for named in named_parts]


def _has_training_file(named_parts: list[_NamedPart], settings: ReadSettings) -> bool:
    """Returns whether the corpus says which parts are for training, so that the others cannot be assumed to be.

    `train.tsv` says so. `safety-training.tsv` is just one more document, unless a held-out split lies beside it.
    """
    training_titles = [named.title for named in named_parts if named.split == "train"]
    if not training_titles:
        return False
    has_plain_name = "" in training_titles
    has_held_out = any(named.split in HELD_OUT for named in named_parts)
    return has_plain_name or has_held_out or "left_out" in settings.disable_rules


def _refuse_doubtful_names(named_parts: list[_NamedPart]) -> None:
    """Refuses a held-out part that has a title, such as `blood-test.tsv`, unless another part's name confirms it."""
    for named in named_parts:
        if named.split not in HELD_OUT or not named.title:
            continue
        in_other_splits = [other for other in named_parts if other.split != named.split]
        if in_other_splits and not any(_confirms(other, named) for other in in_other_splits):
            raise refusal_by(
                "left_out",
                f"By its name, {named.part.name} would be the {named.split} split, and not be trained on. If it is "
                f"one, also give it as {setting(f'data.{named.split}')}. If not, rename it.",
            )


def _confirms(other: _NamedPart, held_out: _NamedPart) -> bool:
    """Returns whether `other` shows that `blood-test.tsv` is a split, as `train.tsv` and `blood-train.tsv` do."""
    is_plain_training_file = other.split == "train" and not other.title
    return is_plain_training_file or other.title == held_out.title


def _refuse_unread_pairs(passed_over: list[Unread]) -> None:
    for unread in passed_over:
        if unread.holds_pairs == "yes":
            raise refusal_by("left_out", f"{unread.name} would be left out, because {unread.reason}.")


def _splits_of(names: list[str]) -> dict[str, str | None]:
    """Returns the split that each name says, or None if it says none.

    `train_clean` beside `test_clean` are splits. But `unit-test-guide` or `training-manual` on its own is a title.
    """
    by_any_word = {name: _split_among(re.findall(r"[a-z]+", name.lower())) for name in names}
    splits = set(by_any_word.values())
    if "train" in splits and splits.intersection(HELD_OUT):
        return by_any_word
    return {name: _split_among(_final_words(name)) for name in names}


def _title_of(name: str) -> str:
    """Returns what a name says apart from its split: "blood" for `blood-test.tsv`, and "" for `test.tsv`."""
    for piece in reversed(_pieces(name)):
        words = _meaningful_words(piece)
        if _split_among(words):
            return " ".join(word for word in words if word not in _SPLIT_OF_WORD)
    stem = PurePosixPath(name.lower()).name.partition(".")[0]
    return " ".join(_meaningful_words(stem)) or name


def _split_among(words: list[str]) -> str | None:
    """Returns the split of the last word that names one, so that `test-data/train.tsv` is for training."""
    for word in reversed(words):
        if word in _SPLIT_OF_WORD:
            return _SPLIT_OF_WORD[word]
    return None


def _pieces(name: str) -> list[str]:
    """Returns a name's folders, stem and endings, in lower case."""
    return re.split(r"[./]", name.lower())


def _final_words(name: str) -> list[str]:
    """Returns the last meaningful word of each of a name's pieces."""
    words_by_piece = [_meaningful_words(piece) for piece in _pieces(name)]
    return [words[-1] for words in words_by_piece if words]


def _meaningful_words(piece: str) -> list[str]:
    """Returns the words without fillers, languages and all that follows a year, as in `test_2016_flickr`."""
    before_year = re.sub(r"(?<=[a-z])[_-]?\d{4}.*", "", piece)
    words = re.findall(r"[a-z]+", before_year)
    return [word for word in words if word in _SPLIT_OF_WORD or not (word in _FILLER_WORDS or language_code(word))]
