"""Our scores as an `evaluate` module. It needs no download, and `evaluate.load` also takes this file's path."""

from typing import Any

import datasets
import evaluate

from transloom.evaluation.scores import corpus_scores
from transloom.text.errors import InputError

_INPUTS = """
Args:
    predictions: Translations, as plain text.
    references: For each translation, a reference or a list of them. All lists have the same length.
    lang: The target language, which chooses BLEU's tokenizer.
    tokenize: A sacrebleu tokenizer, in place of that choice.
Returns:
    bleu, chrf, bleu_signature and chrf_signature.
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
        # Left to itself, `evaluate` would take a lone reference for a list of its characters.
        rows = [[row] if isinstance(row, str) else row for row in references]
        super().add_batch(predictions=predictions, references=rows, **kwargs)

    def _compute(
        self, predictions: list[str], references: list[Any], lang: str, tokenize: str | None = None
    ) -> dict[str, Any]:
        if len(counts := {len(row) for row in references}) > 1:
            raise InputError(f"Every translation needs the same number of references, but they have {sorted(counts)}.")
        return dict(corpus_scores(list(predictions), list(zip(*references, strict=True)), lang, tokenize))
