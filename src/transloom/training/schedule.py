"""How the learning rate changes through a run (section 5.3)."""

import math

from .settings import ModelSettings


def learning_rate(settings: ModelSettings, step: int, progress: float) -> float:
    """Returns the learning rate of an update.

    Args:
        step: The number of the update, counted from 1.
        progress: The fraction of the run that is done, from 0 to 1.
    """
    if settings.schedule == "inverse_sqrt":
        return settings.learning_rate * inverse_sqrt(step, settings.warmup_steps)
    return settings.learning_rate * warmup_hold_decay(progress, settings.warmup_fraction, settings.decay_fraction)


def inverse_sqrt(step: int, warmup_steps: int) -> float:
    """Returns the paper's learning rate, equation 3, as a fraction of its peak, (d_model * warmup_steps) ** -0.5.

    It rises linearly through the warm-up, and then falls with the inverse square root of the step.
    """
    return min(step / warmup_steps, math.sqrt(warmup_steps / step))


def warmup_hold_decay(progress: float, warmup_fraction: float, decay_fraction: float) -> float:
    """Returns the fraction of the peak rate for a schedule that rises linearly, holds, and falls linearly to zero.

    It depends only on the run's progress, so it fits a budget in epochs, steps or minutes alike.
    """
    rise = progress / warmup_fraction if warmup_fraction else 1.0
    fall = (1 - progress) / decay_fraction if decay_fraction else 1.0
    return max(0.0, min(rise, 1.0, fall))
