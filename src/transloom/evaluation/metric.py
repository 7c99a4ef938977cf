"""Our scores as an `evaluate` module. It needs no download, and `evaluate.load` also takes this file's path."""

from collections.abc import Iterable
from typing import Any

import datasets
import evaluate

from transloom.common.errors import InputError

from .scores import corpus_scores, refuse_country_code

_INPUTS = """
Args:
    predictions: Translations, as plain text.
    references: For each translation, a reference or a list of them. All lists have the same length.
    lang: The target language, which chooses BLEU's tokenizer.
    tokenize: A sacrebleu tokenizer, in place of that choice.
Returns:
    bleu, chrf, bleu_signature and chrf_signature. blank_references counts any segments that had no reference,
    and were left out.
"""


class TranslationMetric(evaluate.Metric):
    """Corpus BLEU and chrF, with their signatures."""

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="Corpus BLEU and chrF from sacrebleu, with their signatures.",
            citation="Post (2018), A Call for Clarity in Reporting BLEU Scores",
            inputs_description=_INPUTS,
            features=datasets.Features(predictions=text, references=datasets.List(text)),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Adds one translation."""
        self.add_batch(predictions=[prediction], references=[reference], **kwargs)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Adds several translations."""
        # Left to itself, `evaluate` would take a string for a list of its characters, and score those.
        rows = [
            [row] if isinstance(row, str) else _texts(row, "A row of references")
            for row in _list(references, "references")
        ]
        super().add_batch(predictions=_texts(predictions, "predictions"), references=rows, **kwargs)

    def _compute(
        self, predictions: list[str], references: list[Any], lang: str, tokenize: str | None = None
    ) -> dict[str, Any]:
        if len(counts := {len(row) for row in references}) > 1:
            raise InputError(f"Every translation needs the same number of references, but they have {sorted(counts)}.")
        if not tokenize:
            refuse_country_code(lang or "")
        return corpus_scores(list(predictions), list(zip(*references, strict=True)), lang, tokenize)


def _list(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, not {type(values).__name__}. For one sentence, give [sentence].")
    return list(values)


def _texts(values: Any, name: str) -> list[str]:
    texts = _list(values, name)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"{name} must hold only text, but has {text!r} at index {index}.")
    return texts
