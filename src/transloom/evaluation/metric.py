"""Our scores as an `evaluate` module. It needs no download, and `evaluate.load` also takes this file's path."""

from typing import Any

import datasets
import evaluate

from transloom.data.errors import InputError
from transloom.evaluation.scores import corpus_scores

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
            features=[
                datasets.Features(predictions=text, references=datasets.List(text)),
                datasets.Features(predictions=text, references=text),
            ],
        )

    def _compute(
        self, predictions: list[str], references: list[Any], lang: str, tokenize: str | None = None
    ) -> dict[str, Any]:
        rows = [[row] if isinstance(row, str) else row for row in references]
        if len(counts := {len(row) for row in rows}) > 1:
            raise InputError(f"Every translation needs the same number of references, but they have {sorted(counts)}.")
        return dict(corpus_scores(list(predictions), list(zip(*rows, strict=True)), lang, tokenize))
