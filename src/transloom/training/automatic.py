"""Chooses the settings that the user has left on auto, from the size of the corpus, the budget and the device."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from transloom.data.settings import DataSettings
from transloom.text.languages import are_two_languages

from .settings import ModelSettings

Settings = TypeVar("Settings", DataSettings, ModelSettings)


class Size(NamedTuple):
    min_corpus_tokens: int  # the size needs a corpus with so many tokens on each side
    vocab_size: int
    batch_tokens: int
    d_model: int
    d_ff: int
    encoder_layers: int
    decoder_layers: int
    learning_rate: float
    weight_decay: float

    @property
    def parameters(self) -> int:
        attention, feed_forward = 4 * self.d_model**2, 2 * self.d_model * self.d_ff
        encoder = self.encoder_layers * (attention + feed_forward)
        decoder = self.decoder_layers * (2 * attention + feed_forward)
        return self.vocab_size * self.d_model + encoder + decoder


SIZES = [
    Size(0, 3000, 1024, 128, 384, 4, 2, 0.005, 0.3),
    Size(150_000, 6000, 2048, 128, 384, 4, 2, 0.005, 0.3),
    Size(400_000, 6000, 2048, 192, 576, 4, 2, 0.005, 0.15),
    Size(1_000_000, 6000, 3072, 256, 768, 4, 2, 0.005, 0.15),
    Size(5_000_000, 12000, 4096, 256, 768, 4, 2, 0.003, 0.1),
    Size(25_000_000, 32000, 16384, 512, 2048, 6, 3, 0.002, 0.1),
]
# A wider model learns more from each token, but takes longer. It pays once it gets so many tokens for each parameter.
TOKENS_PER_PARAMETER = 4
MAX_CPU_WIDTH = 256  # a wider model would take days there, so only a time budget that allows for it gets one

EPOCHS_OF_A_MILLION_TOKENS = 17  # a corpus four times as large needs half as many
GPU_BUDGET = 1_000_000_000
MAX_EPOCHS = 28
MAX_TIMED_EPOCHS = 60  # a time budget that allows more is not used up
# The more often a model sees each pair, the more it must be kept from learning them by heart.
DROPOUT_FROM_EPOCHS = {0: 0.05, 10: 0.1, 20: 0.15, 40: 0.2}
# Fine-tuning moves the weights as far as its corpus can justify. Its learning rate grows with the corpus's tokens, and
# reaches that of a new model at this many.
FULL_RATE_TOKENS = 700_000

# A base with so many parameters, such as OPUS-MT's 74 million, is tuned in another way. A small model's rate would undo
# what it knows, and on a CPU a step of Muon would cost more than the gradient does.
LARGE_BASE_PARAMETERS = 15_000_000
LARGE_BASE_RATE, LARGE_BASE_WIDTH = 0.0001, 512  # the rate for that width. A model twice as wide gets half
LARGE_BASE_FULL_RATE_TOKENS = 150_000
LARGE_BASE_CPU_BUDGET, LARGE_BASE_MAX_EPOCHS = 200_000, 3
# For another direction there is nothing to keep, and far more to learn.
NEW_TASK_RATE_FACTOR, NEW_TASK_GPU_EPOCHS = 3, 15


class Budget(NamedTuple):
    """How long the user wants to train. None means that no limit of that kind was given."""

    epochs: int | None = None  # Lightning's -1 asks for no limit on them
    steps: int | None = None
    seconds: float | None = None
    # These two are what the seconds allow, and are known once some steps have been timed.
    work: float | None = None  # the tokens to train on, times the model's parameters. It decides the size
    timed_epochs: float | None = None  # the epochs at that size. They decide the regularisation

    @property
    def is_open(self) -> bool:
        """Whether the user has left the length of the run to us."""
        return not (self.epochs or self.steps or self.seconds)

    @property
    def epoch_limit(self) -> int | None:
        """The most epochs that the run may take, or None if there is no such limit."""
        return None if self.epochs == -1 else self.epochs

    @property
    def is_endless(self) -> bool:
        return self.epochs == -1 and not self.steps and not self.seconds


class Choices(NamedTuple):
    data: DataSettings
    model: ModelSettings
    max_epochs: int | None


def choose(
    data: DataSettings,
    model: ModelSettings,
    budget: Budget,
    tokens: int,
    has_gpu: bool,
    keeps_task: bool = False,
    added_tokens: int = 0,
) -> Choices:
    """Returns the settings with a value in place of every auto. Values that the user gave stay as they are.

    Args:
        tokens: The number of tokens on one side of an epoch.
        keeps_task: Whether the run fine-tunes a model of its own direction, whose skill it must not lose.
        added_tokens: If that model knows most of the pairs already, the tokens of the others.
    """
    if budget.is_open:
        budget = Budget(epochs=_epochs_needed(tokens, has_gpu))
    size = _size_for(tokens, budget, has_gpu, data.batch_tokens)
    epochs = budget.timed_epochs or _expected_epochs(tokens, budget, has_gpu, data.batch_tokens or size.batch_tokens)
    dropout = max(rate for first_epoch, rate in DROPOUT_FROM_EPOCHS.items() if epochs >= first_epoch)
    translates = all(are_two_languages(*direction) for direction in data.directions)

    learning_rate = size.learning_rate
    if keeps_task:
        learning_rate = float(f"{learning_rate * min(1, (added_tokens or tokens) / FULL_RATE_TOKENS):.2g}")
    width = model.d_model or size.d_model
    data = with_defaults(
        data,
        vocab_size=size.vocab_size,
        batch_tokens=size.batch_tokens,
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
        dropout=dropout,
        weight_decay=size.weight_decay,
    )
    return Choices(data, model, budget.epochs)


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
        epochs = NEW_TASK_GPU_EPOCHS if has_gpu else LARGE_BASE_MAX_EPOCHS
    model = with_defaults(
        model,
        optimizer="adamw",
        learning_rate=float(f"{learning_rate:.2g}"),
        freeze_embeddings=keeps_task,
        dropout=0.1,
        weight_decay=0.0,
        average_fraction=0.0,  # a gentle run has nothing to smooth, and the average is one more copy of the weights
    )
    if budget.is_open:
        budget = Budget(epochs)
    return choose(data, model, budget, tokens, has_gpu)


def _epochs_needed(tokens: int, has_gpu: bool) -> int:
    """Returns the epochs of a run that was given no budget."""
    epochs = GPU_BUDGET / tokens if has_gpu else EPOCHS_OF_A_MILLION_TOKENS / math.sqrt(tokens / 1_000_000)
    return min(MAX_EPOCHS, max(1, round(epochs)))


def _expected_epochs(tokens: int, budget: Budget, has_gpu: bool, batch_tokens: int) -> float:
    """Returns the epochs that a budget comes to, leaving aside its time."""
    limits: list[float] = []
    if budget.epoch_limit:
        limits.append(budget.epoch_limit)
    if budget.steps:
        limits.append(budget.steps * batch_tokens / tokens)
    if limits:
        return min(limits)
    return MAX_TIMED_EPOCHS if budget.work else _epochs_needed(tokens, has_gpu)


def _size_for(tokens: int, budget: Budget, has_gpu: bool, batch_tokens: int | None) -> Size:
    """Returns the largest size that the corpus is large enough for, and that the budget can train."""

    def is_affordable(size: Size) -> bool:
        if size.d_model == SIZES[0].d_model:
            return True
        trained_tokens = tokens * _expected_epochs(tokens, budget, has_gpu, batch_tokens or size.batch_tokens)
        if budget.work:
            trained_tokens = min(trained_tokens, budget.work / size.parameters)
        elif not has_gpu and size.d_model > MAX_CPU_WIDTH:
            return False
        return trained_tokens >= TOKENS_PER_PARAMETER * size.parameters

    return [size for size in SIZES if tokens >= size.min_corpus_tokens and is_affordable(size)][-1]


def with_defaults(settings: Settings, **defaults: Any) -> Settings:
    """Returns a copy of the settings in which those that were left on auto have these values."""
    return replace(settings, **{name: value for name, value in defaults.items() if getattr(settings, name) is None})
