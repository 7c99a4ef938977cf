"""Where a system does well and where badly."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF

from .scores import corpus_scores, rows_with_references, scorable, tokenizer_for_text

LENGTH_GROUPS = 4


def by_length(
    sources: list[str], translations: list[str], references: list[list[str]], lang: str | None, tokenize: str | None
) -> list[dict[str, Any]]:
    """Scores of about equally many sentences each, by the source's length in characters."""
    tokenize = tokenize or tokenizer_for_text(lang, references[0])
    scored = np.array(rows_with_references(references))
    lengths = np.array([len(sources[row]) for row in scored])
    edges = np.unique([-1, *np.quantile(lengths, np.arange(1, LENGTH_GROUPS + 1) / LENGTH_GROUPS, method="lower")])
    groups = []
    for low, high in pairwise(edges):
        rows = np.flatnonzero((low < lengths) & (lengths <= high))
        own, *theirs = ([texts[row] for row in scored[rows]] for texts in (translations, *references))
        scores = corpus_scores(own, theirs, lang, tokenize)
        sizes = {"shortest": int(lengths[rows].min()), "longest": int(high), "sentences": len(rows)}
        groups.append(sizes | {"bleu": scores["bleu"], "chrf": scores["chrf"]})
    return groups


def worst_first(translations: list[str], references: Sequence[Sequence[str]]) -> list[tuple[float, int]]:
    """Each sentence's chrF and its index. BLEU would be 0 for most of the short ones."""
    chrf, (kept, kept_references) = CHRF(), scorable(translations, references)
    rows = zip(rows_with_references(references), kept, *kept_references, strict=True)
    return sorted((chrf.sentence_score(own, list(filter(None, theirs))).score, index) for index, own, *theirs in rows)
