"""What a user can say about a corpus. `fit` takes these as `--data.NAME`, other commands as `--NAME`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from transloom.text.errors import InputError

PairRule = Literal["empty", "duplicate", "copy", "too_long", "length_ratio", "wrong_script"]
# These look at a whole file or folder, and at every split.
Guard = Literal["left_out", "error_cell", "ragged", "swapped", "wrong_language", "slipped", "mixed_script"]
Rule = Literal[PairRule, Guard]
Names = str | list[str]  # one corpus, or several to join

MAX_CONSISTENCY = 20
# The default of a setting that `fit` fills in before anything uses it: by its rule, or from the base model.
OPEN: Any = None


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else names


def refusal_by(guard: Guard, finding: str) -> InputError:
    """Returns the error of a guard, which ends by naming the switch that turns it off."""
    return InputError(
        f"{finding}\nTo go on as it is, give --disable_rules {guard} (in fit: --data.disable_rules [{guard}])."
    )


def require_positive(settings: object, *names: str) -> None:
    for name in names:
        if (value := getattr(settings, name)) is not None and not value > 0:
            raise InputError(f"{name} must be above 0, not {value}.")


@dataclass(kw_only=True)
class ReadSettings:
    """How files become pairs.

    Args:
        source_lang: The language to translate from, such as en. For other tasks, the input's column or suffix.
        target_lang: The language to translate into, such as de or zh. For other tasks, the output's column or suffix.
        name: The subset of a Hub dataset, such as de-en.
        source_column: The source's column, by name or by number from 1, if the language does not name it.
        target_column: The target's column, likewise.
        encoding: Of text files that have no byte-order mark.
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


@dataclass(kw_only=True)
class CorpusSettings(ReadSettings):
    """How pairs become clean splits.

    Args:
        validation: A corpus to validate on, in place of the corpus's own split or one cut from training.
        test: A corpus to test on, likewise.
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


@dataclass(kw_only=True)
class DataSettings(CorpusSettings):
    """The corpus, its tokenizer and its batches.

    Args:
        corpus: A file, a prefix (train for train.en and train.de), a folder of splits, or a Hub dataset id.
            Several go in a list: [a.tmx,b.csv].
        vocab_size: Tokens that both languages share. A small corpus may give fewer.
        max_tokens: Training pairs with more tokens than this on a side are dropped.
        batch_tokens: Tokens a side in one update, padding included, over all devices and accumulation steps.
        reverse_fraction: In this first share of the run, half of the pairs are translated the other way.
        token_dropout: The share of the encoder's and the decoder's input tokens that is hidden.
        consistency: Once the reverse direction has ended, each pair is shown twice, under different dropout, and
            each copy also learns the other's prediction, with this weight. Those steps take twice as long.
        placeholder_rate: The share of pairs that get made-up placeholders. With 0 the model learns to carry none.
    """

    corpus: Names = ""
    vocab_size: int = OPEN
    max_tokens: int = 256
    batch_tokens: int = OPEN
    reverse_fraction: float = OPEN
    token_dropout: float = OPEN
    consistency: float = 0.0
    placeholder_rate: float = OPEN

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "vocab_size", "max_tokens", "batch_tokens")
        for name in ("reverse_fraction", "token_dropout", "placeholder_rate"):
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise InputError(f"{name} must be at least 0 and below 1, not {getattr(self, name)}.")
        if not 0 <= self.consistency <= MAX_CONSISTENCY:
            raise InputError(f"consistency must be from 0 to {MAX_CONSISTENCY}, not {self.consistency}.")
