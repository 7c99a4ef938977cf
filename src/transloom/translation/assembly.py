"""The way out of the model: each piece's hypotheses become candidates, and those are joined into a line again."""

from collections.abc import Callable
from typing import NamedTuple

from transloom.data.tokenizer import Vocabulary
from transloom.search.policy import Hypothesis
from transloom.text.sentences import indentation, join
from transloom.text.spans import MARK

from .pieces import Piece, Preprocessor
from .protection import RestoredText
from .results import Candidate, Translation, best_combinations, has_loop

# Runs the model on some pieces, and returns the hypotheses of each, the best first.
Search = Callable[[list[Piece]], list[list[Hypothesis]]]


class _Output(NamedTuple):
    """One thing that the model wrote for a piece, as token ids and as text."""

    hypothesis: Hypothesis
    restored: RestoredText


def translate_pieces(preprocessor: Preprocessor, pieces: list[Piece], search: Search, n_best: int) -> None:
    """Gives each piece its candidates and its warnings.

    If the model loses a term or a span that it was given as text, that is masked, and the piece is translated again.
    """
    waiting = [piece for piece in pieces if piece.ids]
    while waiting:
        to_retry = []
        for group in _group_by_placeholders(waiting, preprocessor.vocabulary):
            for piece, hypotheses in zip(group, search(group), strict=True):
                outputs = _restore(piece, hypotheses, preprocessor.vocabulary, n_best)
                # Of several with equally few faults, `min` gives the first, which has the best score.
                best = min(outputs, key=lambda output: output.restored.fault_count)
                if piece.protected and best.restored.lost:
                    piece.protected.mask_after_losing(best.restored.lost)
                    to_retry.append(piece)
                else:
                    piece.candidates = _candidates(outputs, best.restored.fault_count)
                    piece.warnings = _warnings(piece, best, preprocessor)
        preprocessor.encode(to_retry)
        waiting = to_retry


def _group_by_placeholders(pieces: list[Piece], vocabulary: Vocabulary) -> list[list[Piece]]:
    """Returns the pieces without placeholders, and those with them.

    A search allows placeholders in a whole batch if any of its sources has one. So the two groups are searched apart,
    or a translation would depend on the other sentences in its batch.
    """
    placeholder_ids = set(vocabulary.placeholder_ids)
    plain = [piece for piece in pieces if placeholder_ids.isdisjoint(piece.ids)]
    with_placeholders = [piece for piece in pieces if not placeholder_ids.isdisjoint(piece.ids)]
    return [plain, with_placeholders]


def _restore(piece: Piece, hypotheses: list[Hypothesis], vocabulary: Vocabulary, n_best: int) -> list[_Output]:
    """Returns each hypothesis with its text. If only one is wanted, it stops at the first that has no fault."""
    outputs = []
    for hypothesis in hypotheses:
        if piece.protected:
            restored = piece.protected.restore(hypothesis.ids)
        else:
            restored = RestoredText(vocabulary.decode(hypothesis.ids).strip())
        outputs.append(_Output(hypothesis, restored))
        if n_best == 1 and restored.fault_count == 0:
            break
    return outputs


def _candidates(outputs: list[_Output], fewest_faults: int) -> list[Candidate]:
    """Returns the translations that have lost nothing, and have needed no more repairs than the best one."""
    scores: dict[str, float] = {}  # by text, because different tokens can spell the same text
    for hypothesis, restored in outputs:
        if restored.fault_count == fewest_faults and not restored.lost:
            scores.setdefault(restored.text, hypothesis.score)
    return [Candidate(text, score) for text, score in scores.items()]


def _warnings(piece: Piece, best: _Output, preprocessor: Preprocessor) -> list[str]:
    """Returns what the user should know about the best translation of a piece."""
    warnings = []
    if piece.segment.goes_on:
        warnings.append("A sentence far longer than those in training was translated in parts.")
    if len(piece.ids) > preprocessor.max_reliable_tokens:
        warnings.append("It is far longer than the sentences in training, so parts may be lost.")
    if best.hypothesis.ids[-1:] != [preprocessor.vocabulary.end_id]:
        warnings.append("The translation reached its length limit, and is cut off.")
    if has_loop(best.hypothesis.ids) and not has_loop(piece.ids):
        warnings.append("The translation repeats itself.")
    for span in best.restored.repaired:
        # A document's markup has become numbered tags, which would mean nothing to the user.
        name = "an inline tag" if MARK in span.text else repr(span.shown)
        warnings.append(f"Repaired: check the place of {name}.")
    return warnings


def join_pieces(lines: list[str], pieces: list[Piece], n_best: int, target_lang: str | None) -> list[Translation]:
    """Returns each line's translation, put together from the candidates of its pieces."""
    pieces_by_line: list[list[Piece]] = [[] for _ in lines]
    for piece in pieces:
        pieces_by_line[piece.line].append(piece)
    return [
        _join_line(line, line_pieces, n_best, target_lang)
        for line, line_pieces in zip(lines, pieces_by_line, strict=True)
    ]


def _join_line(line: str, pieces: list[Piece], n_best: int, target_lang: str | None) -> Translation:
    indent = indentation(line) if pieces else ""  # a blank line becomes an empty one
    segments = [piece.segment for piece in pieces]
    candidates = []
    for texts, score in best_combinations([piece.candidates for piece in pieces], n_best):
        candidates.append(Candidate(indent + join(segments, texts, target_lang), score))
    distinct_warnings = dict.fromkeys(warning for piece in pieces for warning in piece.warnings)
    return Translation(candidates, list(distinct_warnings))
