"""Which of two models is better on a test set: both scores, how sure that is, and the lines that differ most."""

import logging
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from transloom.common.errors import InputError, setting
from transloom.text.languages import parse_language

from .models import EvaluatedModel, Languages
from .report import EvaluationSet, copy_baseline, sentence_chrf
from .scores import (
    METRIC_NAMES,
    describe_scores,
    rows_with_references,
    scores_with_confidence,
    tokenizer_for_text,
)

log = logging.getLogger(__name__)

LABELS = ("A", "B")  # what the printed report calls the two models
VERDICT_METRICS = ("bleu", "chrf")  # chrF++ would nearly always repeat what chrF says
SIGNIFICANCE_LEVEL = 0.05
# The resamples of very few pairs hardly differ, so the bootstrap is too sure. With one pair, p is always 0.001.
MIN_PAIRS_FOR_VERDICT = 50
LINES_EACH_WAY = 5
# Output in the wrong language shares names and letters with the references, and so scores about as a copy does.
COPY_MARGIN_CHRF = 5


def refuse_different_directions(models: Sequence[EvaluatedModel], asked: Languages) -> None:
    """Refuses models that translate other languages than each other, or than those that the user has asked for."""
    for first, second in combinations(models, 2):
        if _are_different_directions(first.languages, second.languages):
            raise InputError(
                f"{_describe_direction(first)}, but {_describe_direction(second)}, so no test set can compare them. "
                "Choose two models of one direction, or evaluate each alone."
            )
    for model in models:
        if _are_different_directions(model.languages, asked):
            raise InputError(
                f"{_describe_direction(model)}, so it cannot be compared in another direction. "
                f"Correct {setting('source_lang')} and {setting('target_lang')}, or leave them out."
            )


def _are_different_directions(first: Languages, second: Languages) -> bool:
    """Returns whether two directions surely differ. A label that is missing, or names no language, may mean any."""
    if first.source != first.target and first == (second.target, second.source):
        return True  # as with question to answer, and answer to question
    for first_label, second_label in zip(first, second, strict=True):
        first_language, second_language = parse_language(first_label or ""), parse_language(second_label or "")
        if first_language and second_language and not first_language.is_compatible(second_language):
            return True
    return False


def _describe_direction(model: EvaluatedModel) -> str:
    return f"{model.name} translates {model.languages.source} to {model.languages.target}"


def comparison_report(
    test_set: EvaluationSet,
    models: Sequence[EvaluatedModel],
    systems: Sequence[list[str]],
    lang: str,
    tokenize: str | None,
) -> dict[str, Any]:
    """Returns the comparison of two models, whose translations of the test set are in `systems`.

    The entry "systems" has each model's scores on all the pairs. "verdict" and "largest_differences" come from the
    pairs that neither is known to have been trained on, because a model gains on the others by memory alone.
    """
    # It is chosen once from all the references, so that a part of the test set has the same tokenizer.
    tokenize = tokenize or tokenizer_for_text(lang, test_set.references[0])
    system_scores = scores_with_confidence(systems, test_set.references, lang, tokenize)
    copy_scores = copy_baseline(test_set, lang, tokenize)
    scored_rows = rows_with_references(test_set.references)

    entries = []
    unseen_rows = scored_rows
    for model, scores in zip(models, system_scores, strict=True):
        seen_count = None
        if model.runs:
            was_seen = model.was_trained_on(test_set.sources, test_set.references[0])
            seen_count = sum(was_seen[row] for row in scored_rows)
            unseen_rows = [row for row in unseen_rows if not was_seen[row]]
        if model.is_foreign and scores["chrf"] < copy_scores["chrf"] + COPY_MARGIN_CHRF:
            log.warning(
                "%s scores about as low as a copy of the source. Check that it translates in this direction, and "
                "whether it needs a %s.",
                model.name,
                setting("prefix"),
            )
        facts = {"model": model.title, "beam_size": model.beam_size, "prefix": model.prefix, "seen": seen_count}
        entries.append(facts | scores)

    unseen_scores = system_scores
    if unseen_rows != scored_rows:
        unseen_scores = _scores_of_part(unseen_rows, test_set, systems, lang, tokenize)
    first_system, second_system = systems
    return {
        **system_scores[0],
        "systems": entries,
        "copy_baseline": {"bleu": copy_scores["bleu"], "chrf": copy_scores["chrf"]},
        "sentences": len(scored_rows),
        "different_lines": sum(first_system[row] != second_system[row] for row in scored_rows),
        "largest_differences": _largest_differences(unseen_rows, test_set, systems),
        "verdict": _verdict(models, unseen_scores, len(unseen_rows)),
    }


def _scores_of_part(
    rows: list[int], test_set: EvaluationSet, systems: Sequence[list[str]], lang: str, tokenize: str | None
) -> list[dict[str, Any]]:
    """Returns each system's scores on some rows of the test set. Without rows there are no scores."""
    if not rows:
        return []
    translations = [[system[row] for row in rows] for system in systems]
    references = [[reference_set[row] for row in rows] for reference_set in test_set.references]
    return scores_with_confidence(translations, references, lang, tokenize)


def _verdict(models: Sequence[EvaluatedModel], system_scores: list[dict[str, Any]], pair_count: int) -> dict[str, Any]:
    """Returns, for each metric, both scores, the p-value, and the name of the better model if it is surely better."""
    verdict: dict[str, Any] = {"sentences": pair_count}
    if not pair_count:
        return verdict
    first, second = system_scores
    for metric in VERDICT_METRICS:
        p_value = second[f"{metric}_p_value"]
        better = None
        if pair_count >= MIN_PAIRS_FOR_VERDICT and p_value < SIGNIFICANCE_LEVEL:
            better = models[0].name if first[metric] > second[metric] else models[1].name
        verdict[metric] = {"scores": [first[metric], second[metric]], "p_value": p_value, "better": better}
    return verdict


def _largest_differences(
    rows: list[int], test_set: EvaluationSet, systems: Sequence[list[str]]
) -> list[dict[str, Any]]:
    """Returns the pairs on which the first system leads by the most chrF, and then those on which the second does."""
    first_chrf, second_chrf = (sentence_chrf(system, test_set.references) for system in systems)
    leads = {row: first_chrf[row] - second_chrf[row] for row in rows}
    largest_first = sorted(rows, key=lambda row: abs(leads[row]), reverse=True)
    won_by_first = [row for row in largest_first if leads[row] > 0]
    won_by_second = [row for row in largest_first if leads[row] < 0]
    return [
        {
            "pair": row + 1,
            "source": test_set.sources[row],
            "references": [reference_set[row] for reference_set in test_set.references],
            "translations": [system[row] for system in systems],
            "chrf": [first_chrf[row], second_chrf[row]],
        }
        for row in won_by_first[:LINES_EACH_WAY] + won_by_second[:LINES_EACH_WAY]
    ]


def describe_comparison(report: dict[str, Any]) -> str:
    """Returns a comparison as text for a person to read. The verdict comes last, where a terminal leaves it in view."""
    lines = []
    for label, system in zip(LABELS, report["systems"], strict=True):
        prefix = f" and the prefix {system['prefix']!r}" if system["prefix"] else ""
        lines.append(f"{label} is {system['model']}, with a beam of {system['beam_size']}{prefix}")
        lines.append(describe_scores(system, prefix="  "))
    lines += [
        "",
        "Copying the source would score BLEU {bleu:.2f}, chrF {chrf:.2f}.".format(**report["copy_baseline"]),
        "The translations differ on {different_lines:,} of {sentences:,} pairs.".format(**report),
        "",
        *_describe_differences(report["largest_differences"]),
        *_describe_training(report["systems"]),
        *_describe_verdict(report["verdict"], report["sentences"]),
    ]
    return "\n".join(lines)


def _describe_differences(differences: list[dict[str, Any]]) -> Iterator[str]:
    for difference in differences:
        first, second = difference["chrf"]
        leader = "A" if first > second else "B"
        yield f"Pair {difference['pair']}, where {leader} leads: chrF {first:.1f} for A, {second:.1f} for B"
        yield f"  source     {difference['source']}"
        for reference in difference["references"]:
            yield f"  reference  {reference}"
        for label, translation in zip(LABELS, difference["translations"], strict=True):
            yield f"  {label:9}  {translation}"
        yield ""


def _describe_training(systems: list[dict[str, Any]]) -> Iterator[str]:
    """Yields a line for each model that was trained on some of the test pairs, or may have been."""
    for label, system in zip(LABELS, systems, strict=True):
        if system["seen"] is None:
            yield f"{label} is not a run, so nothing tells whether it was trained on these pairs."
        elif system["seen"]:
            yield f"{label} was trained on a sentence, or a near-copy, of {system['seen']:,} of these pairs."


def _describe_verdict(verdict: dict[str, Any], all_pair_count: int) -> Iterator[str]:
    pair_count = verdict["sentences"]
    if not pair_count:
        yield "No pair is new to both, so these scores cannot tell which is better. Give another test set."
        return
    yield f"On all {pair_count:,} pairs:" if pair_count == all_pair_count else f"On the other {pair_count:,} pairs:"
    for metric in VERDICT_METRICS:
        name = METRIC_NAMES[metric]
        first, second = verdict[metric]["scores"]
        if verdict[metric]["better"]:
            conclusion = "A is better." if first > second else "B is better."
        elif first == second:
            conclusion = "They score the same."
        elif pair_count < MIN_PAIRS_FOR_VERDICT:
            conclusion = f"Under {MIN_PAIRS_FOR_VERDICT} pairs are too few to tell."
        else:
            conclusion = "The difference may be the luck of the test set."
        yield f"  {name} {first:.2f} for A, {second:.2f} for B, p = {verdict[metric]['p_value']:.4f}. {conclusion}"
    yield "This compares two models, and not their settings: another training seed may give another result."
