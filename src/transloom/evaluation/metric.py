"""BLEU, chrF and chrF++ as a module of Hugging Face's `evaluate` library.

It needs no download. `evaluate.load` also takes this file's path.
"""

from collections.abc import Iterable
from typing import Any

import datasets
import evaluate

from transloom.common.errors import InputError, spelling_settings

from .scores import corpus_scores, refuse_country_code

_INPUTS = """
Args:
    predictions: Translations, as plain text.
    references: For each translation, a reference or a list of them. All lists have the same length.
    lang: The target language, which chooses BLEU's tokenizer.
    tokenize: A sacrebleu tokenizer, in place of that choice.
Returns:
    bleu, chrf and chrf++, each with its signature, such as bleu_signature. blank_references counts any segments that
    had no reference, and were left out.
"""


class TranslationMetric(evaluate.Metric):
    """Computes corpus BLEU, chrF and chrF++, with their sacrebleu signatures."""

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="Corpus BLEU, chrF and chrF++ from sacrebleu, with their signatures.",
            citation="Post (2018), A Call for Clarity in Reporting BLEU Scores",
            inputs_description=_INPUTS,
            features=datasets.Features(predictions=text, references=datasets.List(text)),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Adds one translation, with its reference or a list of its references."""
        self.add_batch(predictions=[prediction], references=[reference], **kwargs)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Adds several translations, each with its reference or a list of its references."""
        # Left to itself, `evaluate` would take a string for a list of its characters, and score those.
        rows = []
        for row in _checked_list(references, "references"):
            if isinstance(row, str):
                rows.append([row])
            else:
                rows.append(_checked_texts(row, "A row of references"))
        super().add_batch(predictions=_checked_texts(predictions, "predictions"), references=rows, **kwargs)

    def _compute(
        self, predictions: list[str], references: list[Any], lang: str, tokenize: str | None = None
    ) -> dict[str, Any]:
        counts = {len(row) for row in references}
        if len(counts) > 1:
            raise InputError(f"Every translation needs the same number of references, but they have {sorted(counts)}.")
        if not tokenize:
            refuse_country_code(lang or "")
        # `evaluate` has a row of references for each translation, and sacrebleu takes whole sets of them.
        reference_sets = list(zip(*references, strict=True))
        with spelling_settings(_as_argument):
            return corpus_scores(list(predictions), reference_sets, lang, tokenize)


def _as_argument(name: str, value: object) -> str:
    """Returns a setting, and its value unless that is None, as a caller of `compute` would type them."""
    if name == "model.bleu_tokenize":
        name = "tokenize"
    return name if value is None else f"{name}={value!r}"


def _checked_list(values: Any, name: str) -> list[Any]:
    """Returns an iterable as a list, and refuses a lone string. `name` is what the error calls it."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, not {type(values).__name__}. For one sentence, give [sentence].")
    return list(values)


def _checked_texts(values: Any, name: str) -> list[str]:
    """Returns an iterable as a list, and refuses it unless every item is a string."""
    texts = _checked_list(values, name)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"{name} must hold only text, but has {text!r} at index {index}.")
    return texts
