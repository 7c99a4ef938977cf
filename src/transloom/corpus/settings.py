"""What a user can say about how a corpus is read, cleaned and split."""

from dataclasses import dataclass, field
from typing import Literal

from transloom.common.errors import InputError, setting

# Each of these drops single training pairs, and they apply in this order.
PairRule = Literal[
    "empty", "mojibake", "lost_characters", "duplicate", "copy", "too_long", "length_ratio", "wrong_script"
]
# Each of these respells texts, and drops none.
SpellingRule = Literal["decomposed", "entities"]
# Each of these looks at a whole file or folder, and at every split.
Guard = Literal["left_out", "error_cell", "ragged", "swapped", "wrong_language", "slipped", "mixed_script"]
Rule = Literal[SpellingRule, PairRule, Guard]
Names = str | list[str]  # one corpus, or several to join
CORPUS_SETTINGS = ("corpus", "validation", "test")  # the data settings that name a corpus


def listed(names: Names) -> list[str]:
    """Returns one corpus, or several, as a list."""
    return [names] if isinstance(names, str) else names


class GuardError(InputError):
    """A guard has refused a corpus. `finding` says what it found, without the advice on how to turn `guard` off."""

    def __init__(self, message: str, guard: Guard, finding: str) -> None:
        super().__init__(message)
        self.guard = guard
        self.finding = finding


def refusal_by(guard: Guard, finding: str) -> GuardError:
    """Returns the error of a guard, whose message ends by naming the setting that turns it off."""
    message = f"{finding}\nTo go on as it is, give {setting('data.disable_rules', [guard])}."
    return GuardError(message, guard, finding)


def require_positive(settings: object, *names: str) -> None:
    """Refuses any of the named settings that is set, and is not above zero."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not value > 0:  # not `<= 0`, which would let NaN through
            raise InputError(f"{name} must be above 0, not {value}.")


@dataclass(frozen=True, kw_only=True)
class ReadSettings:
    """How files become pairs.

    Args:
        source_lang: The language to translate from, such as en. For other tasks, the input's column or suffix.
        target_lang: The language to translate into, such as de or zh. For other tasks, the output's column or suffix.
        name: The subset of a Hub dataset, such as de-en.
        source_column: The source's column, by name or by number from 1, if the language does not name it.
        target_column: The target's column, by name or by number from 1, if the language does not name it.
        encoding: The encoding of text files that have no byte-order mark.
        chinese_script: Convert Chinese text to this script.
        inline_tags: Keep a translation memory's inline codes as <1>, </1> and <2/>, or drop them.
        disable_rules: Rules to turn off, such as [duplicate,copy].
    """

    source_lang: str = ""
    target_lang: str = ""
    name: str | None = None
    source_column: str | None = None
    target_column: str | None = None
    encoding: str = "utf-8"
    chinese_script: Literal["simplified", "traditional"] | None = None
    inline_tags: Literal["keep", "drop"] = "keep"
    disable_rules: list[Rule] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(ReadSettings):
    """How pairs become clean splits.

    Args:
        validation: A corpus to validate on, in place of the corpus's own split or one cut from training.
        test: A corpus to test on, in place of the corpus's own split or one cut from training.
        remove_overlap: Drop training pairs that repeat a sentence of a supplied validation or test split.
        max_pairs: Train on a sample of this many pairs.
        split_seed: Decides which pairs are cut for validation and test, and which are sampled.
    """

    validation: Names | None = None
    test: Names | None = None
    remove_overlap: bool = True
    max_pairs: int | None = None
    split_seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "max_pairs")
