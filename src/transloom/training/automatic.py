"""The rule that chooses the settings that a user leaves open, from the corpus's size and the device."""

import math
from typing import NamedTuple

from .flags import Flags


class Size(NamedTuple):
    vocab_size: int
    batch_tokens: int
    d_model: int
    d_ff: int
    encoder_layers: int
    decoder_layers: int
    learning_rate: float


# Each for a corpus of fewer tokens a side than its key. The last is too slow for a CPU.
SIZES = {
    150_000: Size(3000, 1024, 128, 384, 4, 2, 0.005),
    2_500_000: Size(6000, 2048, 128, 384, 4, 2, 0.005),
    25_000_000: Size(12000, 4096, 256, 768, 4, 2, 0.003),
    math.inf: Size(32000, 16384, 512, 2048, 6, 3, 0.002),
}
# The tokens to train on, by the width of the model.
CPU_BUDGETS, GPU_BUDGET = {128: 7_500_000, 256: 25_000_000}, 1_000_000_000
MAX_EPOCHS = 28
# A model that sees each pair this often would learn it by heart.
MANY_EPOCHS = 15
PLACEHOLDER_RATE = 0.05
FEW_PAIRS = 5000

SEARCH_DEFAULTS: Flags = {"--model.beam_size": 4, "--model.length_penalty": 1.0, "--model.length_offset": 0}
# Fine-tuning moves the weights as far as its corpus can justify: the rate grows with the corpus's tokens, and reaches
# the from-scratch rate at this many.
FULL_RATE_TOKENS = 700_000


def choose(given: Flags, tokens: int, has_gpu: bool, translates: bool, keeps_task: bool = False) -> Flags:
    """Returns a value for each setting that is None in `given`.

    Args:
        tokens: Of one side of the training pairs.
        keeps_task: Whether the run fine-tunes a model of its own direction, whose skill it must not lose.
    """
    sizes = {limit: size for limit, size in SIZES.items() if has_gpu or size.d_model in CPU_BUDGETS}
    size = next((size for limit, size in sizes.items() if tokens < limit), sizes[max(sizes)])
    budget = GPU_BUDGET if has_gpu else CPU_BUDGETS[size.d_model]
    epochs = given["--trainer.max_epochs"] or min(MAX_EPOCHS, max(1, round(budget / tokens)))
    if has_steps := given["--trainer.max_steps"] > 0:
        passes = given["--trainer.max_steps"] * (given["--data.batch_tokens"] or size.batch_tokens) / tokens
        epochs = min(passes, given["--trainer.max_epochs"] or math.inf)
    many, fine_tunes = epochs >= MANY_EPOCHS, bool(given["--model.init_from"])
    width = given["--model.d_model"] or size.d_model
    learning_rate = size.learning_rate
    if keeps_task:
        learning_rate = float(f"{learning_rate * min(1, tokens / FULL_RATE_TOKENS):.2g}")
    chosen: Flags = {
        "--data.vocab_size": size.vocab_size,
        "--data.batch_tokens": size.batch_tokens,
        "--data.reverse_fraction": 0.5 if many and translates and not fine_tunes else 0.0,
        "--data.token_dropout": 0.05 if many and translates else 0.0,
        "--data.placeholder_rate": PLACEHOLDER_RATE if translates else 0.0,
        "--model.d_model": size.d_model,
        "--model.d_ff": size.d_ff,
        "--model.encoder_layers": size.encoder_layers,
        "--model.decoder_layers": size.decoder_layers,
        "--model.learning_rate": learning_rate,
        "--model.num_heads": 8 if width >= 512 and width % 8 == 0 else 4,
        "--model.dropout": 0.15 if many else 0.1,
        "--model.weight_decay": 0.2 if many else 0.1,
    }
    if not (has_steps or given["--trainer.max_time"]):
        chosen["--trainer.max_epochs"] = epochs
    return left_open(chosen, given)


def left_open(values: Flags, given: Flags) -> Flags:
    """Returns those of `values` whose settings are None in `given`."""
    return {flag: value for flag, value in values.items() if given[flag] is None}
