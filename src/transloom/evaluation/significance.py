"""How much of a score, or of a difference between scores, is the luck of the test set."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import CHRF
from sacrebleu.significance import PairedTest

from .scores import bleu_metric, corpus_scores, scorable, tokenizer_for_text


def scores_with_confidence(
    systems: Sequence[Sequence[str]], references: Sequence[Sequence[str]], lang: str | None, tokenize: str | None
) -> list[dict[str, Any]]:
    """Each system's scores with 95% intervals, by sacrebleu's bootstrap. All but the first get p-values against it."""
    scored = [corpus_scores(system, references, lang, tokenize) for system in systems]
    metrics = {"bleu": bleu_metric(lang, tokenize or tokenizer_for_text(lang, references[0])), "chrf": CHRF()}
    named: Any = [(str(number), scorable(system, references)[0]) for number, system in enumerate(systems)]
    _, *columns = PairedTest(named, metrics, scorable(systems[0], references)[1], test_type="bs")()[1].values()
    for name, column in zip(metrics, columns, strict=True):
        results: Any = column
        for scores, result in zip(scored, results, strict=True):
            scores |= {f"{name}_mean": float(result.mean), f"{name}_ci": float(result.ci)}
            if result.p_value is not None:
                scores[f"{name}_p_value"] = float(result.p_value)
    return scored
