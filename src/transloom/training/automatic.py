"""The rule that chooses the settings that a user leaves open, from the corpus's size and the device."""

import math
from typing import Any, NamedTuple

from transloom.data.settings import DataSettings

from .settings import ARCHITECTURE, ModelSettings

Flags = dict[str, Any]  # such as {"--model.d_model": 128}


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

_OF_DATA = ("vocab_size", "batch_tokens", "reverse_fraction", "token_dropout", "placeholder_rate")
_OF_MODEL = (*Size._fields[2:], "num_heads", "dropout", "weight_decay")
PLAIN_DEFAULTS: Flags = {
    **{f"--data.{name}": getattr(DataSettings, name) for name in _OF_DATA},
    **{f"--model.{name}": getattr(ModelSettings, name) for name in _OF_MODEL},
}


def choose(given: Flags, tokens: int, has_gpu: bool, translates: bool) -> Flags:
    """A value for each setting that is None in `given`. `tokens` counts one side of the training pairs."""
    if all(given[flag] is not None for flag, default in PLAIN_DEFAULTS.items() if default):
        return {}  # a recipe or a stored run's config, which must mean the same in every release
    sizes = {limit: size for limit, size in SIZES.items() if has_gpu or size.d_model in CPU_BUDGETS}
    size = next((size for limit, size in sizes.items() if tokens < limit), sizes[max(sizes)])
    budget = GPU_BUDGET if has_gpu else CPU_BUDGETS[size.d_model]
    epochs = given["--trainer.max_epochs"] or min(MAX_EPOCHS, max(1, round(budget / tokens)))
    if has_steps := given["--trainer.max_steps"] > 0:
        passes = given["--trainer.max_steps"] * (given["--data.batch_tokens"] or size.batch_tokens) / tokens
        epochs = min(passes, given["--trainer.max_epochs"] or math.inf)
    many, fine_tunes = epochs >= MANY_EPOCHS, bool(given["--model.init_from"])
    width = given["--model.d_model"] or size.d_model
    values = size._asdict() | {
        "num_heads": 8 if width >= 512 and width % 8 == 0 else 4,
        "dropout": 0.15 if many else 0.1,
        "weight_decay": 0.2 if many else 0.1,
        "token_dropout": 0.05 if many and translates else 0.0,
        "reverse_fraction": 0.5 if many and translates and not fine_tunes else 0.0,
        "placeholder_rate": PLACEHOLDER_RATE if translates else 0.0,
    }
    inherited = ("vocab_size", *ARCHITECTURE) if fine_tunes else ()
    chosen = {flag: values[name] for flag in PLAIN_DEFAULTS if (name := flag.partition(".")[2]) not in inherited}
    if not (has_steps or given["--trainer.max_time"]):
        chosen["--trainer.max_epochs"] = epochs
    return {flag: value for flag, value in chosen.items() if given[flag] is None}


def filled(config: dict[str, Any], chosen: Flags) -> dict[str, Any]:
    """`config`, with the chosen values in its open settings, and plain defaults in the rest of those."""
    config = {key: dict(value) if isinstance(value, dict) else value for key, value in config.items()}
    for flag, value in (PLAIN_DEFAULTS | chosen).items():
        section, name = flag.removeprefix("--").split(".")
        if config[section][name] is None:
            config[section][name] = value
    return config
