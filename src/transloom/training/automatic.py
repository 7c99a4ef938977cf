"""Chooses the settings that the user has left on auto, from the size of the corpus and the kind of device."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from transloom.corpus.cleaning import is_translation
from transloom.data.settings import DataSettings

from .settings import ModelSettings

Settings = TypeVar("Settings", DataSettings, ModelSettings)


class Size(NamedTuple):
    max_corpus_tokens: float  # the size suits a corpus with fewer tokens than this on each side
    vocab_size: int
    batch_tokens: int
    d_model: int
    d_ff: int
    encoder_layers: int
    decoder_layers: int
    learning_rate: float
    cpu_budget: int | None  # the tokens to train on with a CPU, or None if the size is too slow there


SIZES = [
    Size(150_000, 3000, 1024, 128, 384, 4, 2, 0.005, cpu_budget=7_500_000),
    Size(2_500_000, 6000, 2048, 128, 384, 4, 2, 0.005, cpu_budget=7_500_000),
    Size(25_000_000, 12000, 4096, 256, 768, 4, 2, 0.003, cpu_budget=25_000_000),
    Size(math.inf, 32000, 16384, 512, 2048, 6, 3, 0.002, cpu_budget=None),
]
GPU_BUDGET = 1_000_000_000
MAX_EPOCHS = 28
# A model that sees each pair this often would learn it by heart, so it is regularised more strongly.
MANY_EPOCHS = 15
# Fine-tuning moves the weights as far as its corpus can justify. Its learning rate grows with the corpus's tokens, and
# reaches that of a new model at this many.
FULL_RATE_TOKENS = 700_000

# A base with so many parameters, such as OPUS-MT's 74 million, is tuned in another way. A small model's rate would undo
# what it knows, and on a CPU a step of Muon would cost more than the gradient does.
LARGE_BASE_PARAMETERS = 15_000_000
LARGE_BASE_RATE, LARGE_BASE_WIDTH = 0.0001, 512  # the rate for that width. A model twice as wide gets half
LARGE_BASE_FULL_RATE_TOKENS = 150_000
LARGE_BASE_CPU_BUDGET, LARGE_BASE_MAX_EPOCHS = 200_000, 3
NEW_TASK_RATE_FACTOR = 3  # for another direction there is nothing to keep, and far more to learn


class Budget(NamedTuple):
    """How long the user wants to train. None means that no limit of that kind was given."""

    epochs: int | None = None  # Lightning's -1 asks for no limit on them
    steps: int | None = None
    seconds: float | None = None

    @property
    def is_endless(self) -> bool:
        return self.epochs == -1 and not self.steps and not self.seconds


class Choices(NamedTuple):
    data: DataSettings
    model: ModelSettings
    max_epochs: int | None


def choose(
    data: DataSettings, model: ModelSettings, budget: Budget, tokens: int, has_gpu: bool, keeps_task: bool = False
) -> Choices:
    """Returns the settings with a value in place of every auto. Values that the user gave stay as they are.

    Args:
        tokens: The number of tokens on one side of the training pairs.
        keeps_task: Whether the run fine-tunes a model of its own direction, whose skill it must not lose.
    """
    size = _size_for(tokens, has_gpu)
    budget_tokens = size.cpu_budget if size.cpu_budget and not has_gpu else GPU_BUDGET
    given_epochs = None if budget.epochs == -1 else budget.epochs
    epochs = given_epochs or min(MAX_EPOCHS, max(1, round(budget_tokens / tokens)))
    expected_epochs: float = epochs
    if budget.steps:
        epochs_of_steps = budget.steps * (data.batch_tokens or size.batch_tokens) / tokens
        expected_epochs = min(epochs_of_steps, given_epochs or math.inf)
    may_overfit, translates = expected_epochs >= MANY_EPOCHS, is_translation(data)

    learning_rate = size.learning_rate
    if keeps_task:
        learning_rate = float(f"{learning_rate * min(1, tokens / FULL_RATE_TOKENS):.2g}")
    width = model.d_model or size.d_model
    data = with_defaults(
        data,
        vocab_size=size.vocab_size,
        batch_tokens=size.batch_tokens,
        reverse_fraction=0.5 if may_overfit and translates and not model.init_from else 0.0,
        token_dropout=0.05 if may_overfit and translates else 0.0,
        placeholder_rate=0.05 if translates or data.protect else 0.0,
        noise_rate=0.4 if translates else 0.0,
    )
    model = with_defaults(
        model,
        d_model=size.d_model,
        d_ff=size.d_ff,
        encoder_layers=size.encoder_layers,
        decoder_layers=size.decoder_layers,
        num_heads=8 if width >= 512 and width % 8 == 0 else 4,
        optimizer="muon",
        average_fraction=0.1,
        learning_rate=learning_rate,
        dropout=0.15 if may_overfit else 0.1,
        weight_decay=0.2 if may_overfit else 0.1,
    )
    has_own_budget = budget.epochs or budget.steps or budget.seconds
    return Choices(data, model, max_epochs=budget.epochs if has_own_budget else epochs)


def choose_for_large_base(
    data: DataSettings, model: ModelSettings, budget: Budget, tokens: int, has_gpu: bool, keeps_task: bool
) -> Choices:
    """Does what `choose` does, for a run that fine-tunes a large model. `model` has that model's sizes."""
    learning_rate = LARGE_BASE_RATE * LARGE_BASE_WIDTH / model.d_model
    if keeps_task:
        learning_rate *= min(1, tokens / LARGE_BASE_FULL_RATE_TOKENS)
        epochs = LARGE_BASE_MAX_EPOCHS
        if not has_gpu:
            epochs = min(epochs, max(1, round(LARGE_BASE_CPU_BUDGET / tokens)))
    else:
        learning_rate *= NEW_TASK_RATE_FACTOR
        epochs = MANY_EPOCHS if has_gpu else LARGE_BASE_MAX_EPOCHS
    model = with_defaults(
        model,
        optimizer="adamw",
        learning_rate=float(f"{learning_rate:.2g}"),
        freeze_embeddings=keeps_task,
        dropout=0.1,
        weight_decay=0.0,
        average_fraction=0.0,  # a gentle run has nothing to smooth, and the average is one more copy of the weights
    )
    data = with_defaults(data, token_dropout=0.0)
    if not (budget.epochs or budget.steps or budget.seconds):
        budget = Budget(epochs)
    return choose(data, model, budget, tokens, has_gpu)


def _size_for(tokens: int, has_gpu: bool) -> Size:
    """Returns the smallest size that suits the corpus, or else the largest that the device can train."""
    affordable = [size for size in SIZES if has_gpu or size.cpu_budget]
    for size in affordable:
        if tokens < size.max_corpus_tokens:
            return size
    return affordable[-1]


def with_defaults(settings: Settings, **defaults: Any) -> Settings:
    """Returns a copy of the settings in which those that were left on auto have these values."""
    return replace(settings, **{name: value for name, value in defaults.items() if getattr(settings, name) is None})
