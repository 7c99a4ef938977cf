"""Reading and writing a model folder's weights, with the checks that transformers leaves out."""

import pickle
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import PreTrainedModel


def load_weights(model_class: Any, location: str, may_be_zero: bool = False, **options: Any) -> Any:
    """Returns a model as `from_pretrained` does, but refuses one that is incomplete or damaged. It runs no stored code.

    The file has no checksum. But no training leaves NaN, nor, unless `may_be_zero`, a whole matrix of zeros.
    """
    try:
        # A file that is mapped into memory could not be replaced on Windows, as long as the model is in use.
        model, report = model_class.from_pretrained(
            location, output_loading_info=True, trust_remote_code=False, weights_only=True, disable_mmap=True, **options
        )
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(
            "its pytorch_model.bin is damaged, is only Git LFS's pointer to the file, or holds more than weights. "
            "None of it was run."
        ) from error
    if unmatched := report["missing_keys"] or report["unexpected_keys"]:
        raise ValueError(f"its weights and config.json disagree about {min(unmatched)}.")
    for name, weight in model.named_parameters():
        is_blank = weight.ndim == 2 and not may_be_zero and not weight.any()
        if is_blank or not weight.isfinite().all():
            raise ValueError(f"its weights are damaged, at {name}. Copy it or export it again.")
    return model


def save_weights(model: PreTrainedModel, folder: Path) -> None:
    """Saves a model as transformers does, but with the usual exception for a full disk."""
    try:
        model.save_pretrained(folder)
    except SafetensorError as error:
        raise OSError(f"Cannot write the weights: {error}") from error
