"""The report on a model's translations of a test set: its scores, what they are worth, and where it does badly."""

import logging
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.metrics import CHRF

from .scores import (
    METRIC_NAMES,
    corpus_scores,
    describe_scores,
    list_scores,
    rows_with_references,
    scorable,
    scores_of_rows,
    scores_with_confidence,
    tokenizer_for_text,
    unseen_scores,
)

log = logging.getLogger(__name__)

LENGTH_GROUPS = 4
WORST_SENTENCES = 100


class EvaluationSet(NamedTuple):
    """A test set: sentences to translate, and one or more sets of reference translations."""

    sources: list[str]
    references: list[list[str]]  # the first set is the corpus's own target side


def evaluation_report(
    test_set: EvaluationSet, translations: list[str], lang: str, tokenize: str | None, was_seen: list[bool]
) -> dict[str, Any]:
    """Returns the scores with their confidence intervals, and the entries "copy_baseline" and "by_length".

    `was_seen` says which test pairs the model was trained on. If any, the entry "unseen" scores the others alone.
    """
    [report] = scores_with_confidence([translations], test_set.references, lang, tokenize)
    if any(was_seen):
        _warn_of_seen_pairs(test_set, was_seen)
        report |= unseen_scores(translations, test_set.references, was_seen, lang, tokenize)
    report["copy_baseline"] = copy_baseline(test_set, lang, tokenize)
    report["by_length"] = _scores_by_length(test_set, translations, lang, tokenize)
    return report


def copy_baseline(test_set: EvaluationSet, lang: str, tokenize: str | None) -> dict[str, float]:
    """Returns the scores of the untranslated sources. They are high between related languages, or with much code."""
    scores = corpus_scores(test_set.sources, test_set.references, lang, tokenize)
    return {key: scores[key] for key in METRIC_NAMES}


def _warn_of_seen_pairs(test_set: EvaluationSet, was_seen: list[bool]) -> None:
    first = was_seen.index(True)
    log.warning(
        "%d of the %d test pairs have a sentence that this run was trained on, or a near-copy, so trust the score of "
        "the unseen ones. The first is pair %d: %r",
        sum(was_seen),
        len(was_seen),
        first + 1,
        test_set.sources[first],
    )


def _scores_by_length(
    test_set: EvaluationSet, translations: list[str], lang: str, tokenize: str | None
) -> list[dict[str, Any]]:
    """Returns the scores of groups of about equally many sentences, from the shortest sources to the longest."""
    # It is chosen once from all the references, so that every group has the same tokenizer.
    tokenize = tokenize or tokenizer_for_text(lang, test_set.references[0])
    rows = np.array(rows_with_references(test_set.references))
    lengths = np.array([len(test_set.sources[row]) for row in rows])  # in characters
    shares = np.arange(1, LENGTH_GROUPS + 1) / LENGTH_GROUPS
    # Equal quantiles become one, so that no group is empty.
    upper_bounds = np.unique(np.quantile(lengths, shares, method="lower"))

    groups = []
    for low, high in pairwise([-1, *upper_bounds]):
        in_group = (low < lengths) & (lengths <= high)
        sizes = {"shortest": int(lengths[in_group].min()), "longest": int(high), "sentences": int(in_group.sum())}
        scores = scores_of_rows(rows[in_group].tolist(), translations, test_set.references, lang, tokenize)
        groups.append({**sizes, **scores})
    return groups


def describe_report(report: dict[str, Any]) -> str:
    """Returns an evaluation report as text for a person to read."""
    lines = [
        describe_scores(report),
        "",
        f"Copying the source would score {list_scores(report['copy_baseline'])}.",
        "",
        "Source characters  Sentences" + "".join(f"{name:>8}" for name in METRIC_NAMES.values()),
    ]
    for group in report["by_length"]:
        lengths = f"{group['shortest']} to {group['longest']}"
        scores = "".join(f"{group[key]:8.2f}" for key in METRIC_NAMES)
        lines.append(f"{lengths:>17}  {group['sentences']:9,}{scores}")
    return "\n".join(lines)


def describe_worst(test_set: EvaluationSet, translations: list[str]) -> Iterator[str]:
    """Yields lines that show the worst translations beside their sources and references, starting with the worst."""
    # They are ranked by chrF, because BLEU would be 0 for most short sentences.
    chrf_by_row = sentence_chrf(translations, test_set.references)
    worst_first = sorted(chrf_by_row, key=lambda row: chrf_by_row[row])
    for row in worst_first[:WORST_SENTENCES]:
        yield f"Pair {row + 1}, chrF {chrf_by_row[row]:.1f}"
        yield f"  source       {test_set.sources[row]}"
        for reference_set in test_set.references:
            yield f"  reference    {reference_set[row]}"
        yield f"  translation  {translations[row]}"
        yield ""


def sentence_chrf(translations: list[str], references: list[list[str]]) -> dict[int, float]:
    """Returns the chrF of each translation that has a reference, by its index."""
    chrf = CHRF()
    hypotheses, scored_references = scorable(translations, references)
    chrf_by_row = {}
    for index, row in enumerate(rows_with_references(references)):
        texts = [reference_set[index] for reference_set in scored_references if reference_set[index]]
        chrf_by_row[row] = chrf.sentence_score(hypotheses[index], texts).score
    return chrf_by_row
