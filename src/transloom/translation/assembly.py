"""The way out of the model: each piece's hypotheses become candidates, and those are joined into a line again."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from transloom.data.vocabulary import Vocabulary, split_language_tag
from transloom.search.policy import Hypothesis
from transloom.text.spans import MARK, Span
from transloom.text.writing_systems import trim

from .line_breaks import join_rows, margins
from .omissions import is_incomplete
from .pieces import Attempt, Piece, Preprocessor
from .protection import RestoredText
from .results import Candidate, Translation, best_combinations, combined, has_loop

# Runs the model on some pieces, and returns the hypotheses of each, the best first.
Search = Callable[[list[Piece]], list[list[Hypothesis]]]


class _Output(NamedTuple):
    """One thing that the model wrote for a piece, as token ids and as text."""

    attempt: Attempt
    restored: RestoredText
    loops: bool
    is_incomplete: bool

    @property
    def hypothesis(self) -> Hypothesis:
        return self.attempt.hypothesis

    @property
    def faults(self) -> tuple[bool, bool, int]:
        """Returns what outputs are ranked by, the gravest fault first. The least is the best."""
        return self.loops, self.is_incomplete, self.restored.fault_count


def by_language_tag(
    lines: list[str], vocabulary: Vocabulary, translate: Callable[[str | None, list[str]], list[Translation]]
) -> list[Translation]:
    """Translates together the lines that begin with the same tag, such as `>>deu<<`, and those that have none."""
    tagged = [split_language_tag(line, vocabulary) for line in lines]
    translations = [Translation([Candidate("", score=0.0)]) for _ in lines]
    for tag in dict.fromkeys(tag for tag, text in tagged if trim(text)):
        # The other lines are blank here, so that each line keeps its number.
        own_lines = [text if line_tag == tag else "" for line_tag, text in tagged]
        for index, translation in enumerate(translate(tag, own_lines)):
            if own_lines[index]:
                translations[index] = translation
    return translations


def translate_pieces(preprocessor: Preprocessor, pieces: list[Piece], search: Search, n_best: int) -> None:
    """Gives each piece its candidates and its warnings.

    If the model loses a term, a fact or a span that it was given as text or as a stand-in, that is masked anew, and
    the piece is translated again. If it leaves out a sentence or a clause, the piece is divided, and its parts are
    translated.
    """
    repaired_attempts: dict[Piece, list[_Output]] = defaultdict(list)  # in case a later attempt is worse
    search = _remembering(search)
    waiting = [piece for piece in pieces if piece.ids]
    while waiting:
        to_retry = []
        for group in _group_by_placeholders(waiting, preprocessor.vocabulary):
            for piece, hypotheses in zip(group, search(group), strict=True):
                outputs = _restore_all(piece, hypotheses, preprocessor, n_best)
                # Of several with equally few faults, `min` gives the first, which has the best score.
                best = min(outputs, key=lambda output: output.faults)
                # With nothing lost there will be no further attempt. An earlier one may have needed fewer repairs.
                if not best.restored.lost:
                    outputs += repaired_attempts[piece]
                    best = min(outputs, key=lambda output: output.faults)
                piece.attempt = best.attempt
                if best.is_incomplete and (parts := preprocessor.divide(piece)):
                    piece.parts = parts
                    to_retry += [part for part in parts if part.ids]
                elif piece.protected and best.restored.lost:
                    repaired = _restore(piece, best.hypothesis, preprocessor, given_up=best.restored.lost)
                    if not repaired.restored.lost:
                        repaired_attempts[piece].append(repaired)
                    piece.protected.mask_after_losing(best.restored.lost)
                    to_retry += preprocessor.prepare([piece])
                elif preprocessor.layer and not any(map(str.isalnum, best.restored.text)):
                    piece.candidates = [Candidate(_copy_of(piece), best.hypothesis.score)]
                    piece.warnings = ["Repaired: the model wrote nothing for a sentence, so it is left untranslated."]
                else:
                    piece.candidates = _candidates(outputs, best)
                    piece.warnings = _warnings(piece, best, preprocessor)
        waiting = to_retry


def _remembering(search: Search) -> Search:
    """Returns a search that is not run again for a piece whose last attempt goes back to an earlier input."""
    results: dict[tuple[Piece, tuple[int, ...]], list[Hypothesis]] = {}

    def search_once(pieces: list[Piece]) -> list[list[Hypothesis]]:
        new = [piece for piece in pieces if (piece, tuple(piece.ids)) not in results]
        for piece, hypotheses in zip(new, search(new), strict=True):
            results[piece, tuple(piece.ids)] = hypotheses
        return [results[piece, tuple(piece.ids)] for piece in pieces]

    return search_once


def _group_by_placeholders(pieces: list[Piece], vocabulary: Vocabulary) -> list[list[Piece]]:
    """Returns the pieces without placeholders, and those with them.

    A search allows placeholders in a whole batch if any of its sources has one. So the two groups are searched apart,
    or a translation would depend on the other sentences in its batch.
    """
    placeholder_ids = set(vocabulary.placeholder_ids)
    plain = [piece for piece in pieces if placeholder_ids.isdisjoint(piece.ids)]
    with_placeholders = [piece for piece in pieces if not placeholder_ids.isdisjoint(piece.ids)]
    return [plain, with_placeholders]


def _restore_all(piece: Piece, hypotheses: list[Hypothesis], preprocessor: Preprocessor, n_best: int) -> list[_Output]:
    """Returns each hypothesis with its text. If only one is wanted, it stops at the first that has no fault."""
    outputs = []
    for hypothesis in hypotheses:
        outputs.append(_restore(piece, hypothesis, preprocessor))
        if piece.protected:
            piece.protected.distrust(outputs[-1].restored)
        if n_best == 1 and not any(outputs[-1].faults):
            break
    return outputs


def _restore(
    piece: Piece, hypothesis: Hypothesis, preprocessor: Preprocessor, given_up: Sequence[Span] = ()
) -> _Output:
    if piece.protected:
        restored = piece.protected.restore(hypothesis.ids, given_up)
    else:
        restored = RestoredText(piece.form.for_reader(preprocessor.vocabulary.decode(hypothesis.ids).strip()))
    loops = has_loop(hypothesis.ids) and not has_loop(piece.ids)
    # In another task than translation, such as summarising, a short output may be right.
    is_too_short = preprocessor.layer is not None and is_incomplete(piece.segment.text, restored.text)
    attempt = Attempt(piece.ids, hypothesis, piece.protected.masked_spans() if piece.protected else [])
    return _Output(attempt, restored, loops, is_too_short)


def _copy_of(piece: Piece) -> str:
    return piece.protected.copy_without_model() if piece.protected else piece.segment.text


def _candidates(outputs: list[_Output], best: _Output) -> list[Candidate]:
    """Returns the translations that have lost nothing, and have no more faults than the best one."""
    scores: dict[str, float] = {}  # by text, because different tokens can spell the same text
    for output in outputs:
        if output.faults == best.faults and not output.restored.lost:
            scores.setdefault(output.restored.text, output.hypothesis.score)
    return [Candidate(text, score) for text, score in scores.items()]


def _warnings(piece: Piece, best: _Output, preprocessor: Preprocessor) -> list[str]:
    """Returns what the user should know about the best translation of a piece."""
    warnings = []
    if piece.is_part:
        warnings.append("Repaired: the model left something out, so a sentence was translated in parts.")
    elif piece.segment.goes_on:
        warnings.append("A sentence far longer than those in training was translated in parts.")
    if len(piece.ids) > preprocessor.max_reliable_tokens:
        warnings.append("It is far longer than the sentences in training, so parts may be lost.")
    if best.hypothesis.ids[-1:] != [preprocessor.vocabulary.end_id]:
        warnings.append("The translation reached its length limit, and is cut off.")
    if preprocessor.vocabulary.unknown_id in best.hypothesis.ids:
        warnings.append("The translation lacks a character that the model's vocabulary cannot spell.")
    if best.loops:
        warnings.append("The translation repeats itself.")
    if best.is_incomplete:
        warnings.append("The translation is far shorter than its source, so something may be missing.")
    for span in best.restored.repaired:
        # A document's markup has become numbered tags, which would mean nothing to the user.
        name = "an inline tag" if MARK in span.text else repr(span.shown)
        warnings.append(f"Repaired: check the place of {name}.")
    return warnings


def join_pieces(lines: list[str], pieces: list[Piece], n_best: int, target_lang: str | None) -> list[Translation]:
    """Returns each line's translation, put together from the candidates of its pieces."""
    pieces_by_line: list[list[Piece]] = [[] for _ in lines]
    for piece in pieces:
        pieces_by_line[piece.line] += piece.parts or [piece]
    return [
        _join_line(line, line_pieces, n_best, target_lang)
        for line, line_pieces in zip(lines, pieces_by_line, strict=True)
    ]


def _join_line(line: str, pieces: list[Piece], n_best: int, target_lang: str | None) -> Translation:
    start, end = margins(line) if pieces else ("", "")  # a blank line becomes an empty one
    segments = [piece.segment for piece in pieces]
    candidates = []
    for texts, score in best_combinations([piece.candidates for piece in pieces], n_best):
        candidates.append(Candidate(start + join_rows(segments, texts, target_lang) + end, score))
    return combined([piece.as_translation() for piece in pieces], candidates)
