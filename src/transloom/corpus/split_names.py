"""Which split a file belongs to, by its name."""

import re
from pathlib import PurePosixPath

from transloom.text.languages import language_code

_SPLIT_WORDS = {
    "train": "train", "training": "train",
    "validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
    "newsdev": "validation",
    "test": "test", "testing": "test", "tst": "test", "devtest": "test", "newstest": "test",
}  # fmt: skip
_FILLERS = {"of", "set", "data", "split", "pairs"}


def splits_of(names: list[str]) -> list[str | None]:
    """None for a name that says nothing.

    `train_clean` beside `test_clean` are splits, but `unit-test-guide` or `training-manual` alone is a title.
    """
    anywhere = [_last_split(re.findall(r"[a-z]+", name.lower())) for name in names]
    if "train" in anywhere and {"validation", "test"} & set(anywhere):
        return anywhere
    return [_last_split([_last_word(piece) for piece in re.split(r"[./]", name.lower())]) for name in names]


def title_of(name: str) -> str:
    """Returns what a name says apart from its split: `blood` for `blood-test.tsv`, and nothing for `test.tsv`."""
    for piece in reversed(re.split(r"[./]", name.lower())):
        words = _telling_words(piece)
        if _last_split(words):
            return " ".join(word for word in words if word not in _SPLIT_WORDS)
    return " ".join(_telling_words(PurePosixPath(name.lower()).name.partition(".")[0])) or name


def _last_split(words: list[str]) -> str | None:
    """The last word that names a split decides, so `test-data/train.tsv` is for training."""
    return next((_SPLIT_WORDS[word] for word in reversed(words) if word in _SPLIT_WORDS), None)


def _last_word(piece: str) -> str:
    words = _telling_words(piece)
    return words[-1] if words else ""


def _telling_words(piece: str) -> list[str]:
    """Languages do not count, nor does what follows a number, as in `test_2016_flickr`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])[_-]?\d{4}.*", "", piece))
    return [word for word in words if word in _SPLIT_WORDS or not (word in _FILLERS or language_code(word))]
