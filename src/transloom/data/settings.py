"""What a user can say about the tokenizer and the batches. `fit` takes these as `--data.NAME`."""

from dataclasses import dataclass, field
from typing import Any

from transloom.common.errors import InputError
from transloom.corpus.settings import MixtureSettings, require_positive
from transloom.text.spans import SpanFinder

MAX_CONSISTENCY = 20
# The default of a setting that is chosen for the user, from the corpus and the device or from the base model.
AUTO: Any = None


@dataclass(frozen=True, kw_only=True)
class DataSettings(MixtureSettings):
    """The corpus, its tokenizer and its batches.

    Args:
        vocab_size: Tokens that all the languages share. A small corpus may give fewer.
        max_tokens: Training pairs with more tokens than this on a side are dropped.
        batch_tokens: Tokens a side in one update, padding included, over all devices and accumulation steps.
        consistency: Each pair is shown twice, under different dropout, and each copy also learns the other's
            prediction, with this weight. A step then takes twice as long.
        placeholder_rate: The share of pairs that get made-up placeholders. With 0 the model learns to carry none.
        noise_rate: The share of updates whose pairs get noise: typos, lower case, missing stops, made-up names and
            numbers, or being cut up into words and phrases.
        protect: A regular expression for codes of your own, which are to come through unchanged. Repeat the flag for
            several. The model stores them, and every command uses them.
        max_monolingual: The most lines of each language's monolingual text to back-translate.
    """

    vocab_size: int = AUTO
    max_tokens: int = 256
    batch_tokens: int = AUTO
    consistency: float = 0.0
    placeholder_rate: float = AUTO
    noise_rate: float = AUTO
    protect: list[str] = field(default_factory=list)
    max_monolingual: int = AUTO

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "vocab_size", "max_tokens", "batch_tokens", "max_monolingual")
        for name in ("placeholder_rate", "noise_rate"):
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise InputError(f"{name} must be at least 0 and below 1, not {getattr(self, name)}.")
        if not 0 <= self.consistency <= MAX_CONSISTENCY:
            raise InputError(f"consistency must be from 0 to {MAX_CONSISTENCY}, not {self.consistency}.")
        SpanFinder(self.protect)  # refuses a faulty pattern before the corpus is read
