"""Train a Transformer translator from scratch on your own sentence pairs.

The names in `__all__` are the whole public Python interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transloom.evaluation.metric import TranslationMetric
    from transloom.explain.trace import Trace
    from transloom.model import TransloomConfig, TransloomForConditionalGeneration
    from transloom.training.datamodule import TranslationData
    from transloom.training.module import TranslationModule
    from transloom.training.run.from_python import fit
    from transloom.translation.translator import Translator

__version__ = "0.1.0"
__all__ = [
    "Trace",
    "TranslationData",
    "TranslationMetric",
    "TranslationModule",
    "Translator",
    "TransloomConfig",
    "TransloomForConditionalGeneration",
    "fit",
]

# Imported on first use, so that `transloom --help` and `transloom score` do not wait for torch.
_MODULES = {
    "fit": "transloom.training.run.from_python",
    "Trace": "transloom.explain.trace",
    "TranslationMetric": "transloom.evaluation.metric",
    "TranslationData": "transloom.training.datamodule",
    "TranslationModule": "transloom.training.module",
    "Translator": "transloom.translation.translator",
    "TransloomConfig": "transloom.model",
    "TransloomForConditionalGeneration": "transloom.model",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'transloom' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
